"""Guards a refund. Run it with the toolgate binary on the PATH, or with TOOLGATE_URL and TOOLGATE_TOKEN set."""

import secrets

from toolgate import CallError, Gateway, current_call

gate = Gateway()


@gate.tool(identity=["order_id", "amount"])
def refund(order_id: str, amount: int) -> dict[str, str]:
    """Refunds part of an order."""
    print(f"paying {amount} for {order_id}")
    if amount == 700:
        raise TimeoutError("the bank did not answer")
    return {"refund_id": "r_" + current_call().id}


order = "o_" + secrets.token_hex(3)
with gate.run("ticket-" + order, user="u_7"):
    for amount in (500, 500, 700, 700):  # each is paid once, though it is asked for twice
        try:
            print(refund(order, amount))
        except CallError as error:
            print(error.message)
