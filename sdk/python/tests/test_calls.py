"""What a guarded function's caller gets."""

import asyncio
import dataclasses
import datetime
import enum
import inspect
import pickle
import secrets
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Annotated

import pydantic
import pytest
import typing_extensions
from rig import PATIENCE, refusal

from toolgate import Gateway, GatewayError, NotApplied, current_call


def test_a_repeat_is_refused_and_another_job_runs(gate, server, name):
    paid = []

    @gate.tool(name=name, identity=["order_id", "amount"])
    def refund(order_id: str, amount: int, note: str = "") -> dict:
        paid.append(amount)
        return {"receipt": current_call().id}

    with gate.run("ticket", user="u_7"):
        receipt = refund("o_1", 500)["receipt"]
        error = refusal(refund, order_id="o_1", amount=500, note="reworded")
        refund("o_1", 700)
        with gate.options(repeat_of=error.twin):
            refund("o_1", 500)
    with gate.run("ticket", user="u_8"):
        refund("o_1", 500)

    assert paid == [500, 700, 500, 500]
    assert (error.code, error.next, error.twin) == ("duplicate", "replan", receipt)
    assert str(pickle.loads(pickle.dumps(error))) == error.message
    assert len(server.calls(tool=name, user="u_7", run="ticket", status="succeeded")) == 3


class OldItem(pydantic.BaseModel):
    sku: str


class NewItem(OldItem):
    gift: bool = False


class Wrapping(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(ser_json_timedelta="float")
    keep: datetime.timedelta = datetime.timedelta(days=1)


def test_a_schema_calls_no_factory_of_the_programs(gate, name):
    numbers = iter(range(10))

    @gate.tool(name=name, identity=["order"])
    def bill(order: str, number: int = pydantic.Field(default_factory=lambda: next(numbers))):
        return number

    assert [bill("a"), bill("b")] == [0, 1]


class Payment(pydantic.BaseModel):
    order: str
    at: float = pydantic.Field(default_factory=time.time)


def test_an_identity_knows_a_retry_whose_default_is_computed(gate, name):
    @gate.tool(name=name, identity=["payment.order"])
    def pay(payment: Payment):
        raise TimeoutError

    with gate.run("first"):
        refusal(pay, Payment(order="o_1"))
    with gate.run("second"):
        assert refusal(pay, Payment(order="o_1")).answer["status"] == "refused"


class Payments(pydantic.RootModel[list[Payment]]):
    pass


@dataclasses.dataclass
class Stamped:
    at: float = dataclasses.field(default_factory=time.time)


class StampedDict(typing_extensions.TypedDict):
    at: Annotated[float, pydantic.Field(default_factory=time.time)]


@pytest.mark.parametrize(
    "annotation", [Payment, Payments, Stamped, StampedDict, Annotated[float, pydantic.Field(default_factory=time.time)]]
)
def test_a_computed_default_needs_an_identity(gate, name, annotation):
    def log(at):
        pytest.fail("it ran")

    log.__annotations__["at"] = annotation
    with pytest.raises(TypeError, match=r"default_factory time .* identity"):
        gate.tool(name=name)(log)(1.0)


def test_a_call_meets_its_twin_after_its_function_has_gained_defaults(gate, name):
    paid = []

    @gate.tool(name=name)
    def before(items: list[OldItem], fee: int = 1):
        paid.append(items[0].sku)
        if items[0].sku == "lost":
            raise TimeoutError
        return "receipt"

    @gate.tool(name=name)
    def after(
        items: list[NewItem],
        fee: int = 2,
        note: str | None = None,
        tip: Decimal = Decimal("0.50"),
        tags: set[str] = pydantic.Field(default_factory=set[str]),  # noqa: B008
        channels: list[str] = pydantic.Field(default_factory=lambda: ["email"]),  # noqa: B008
        limit: float = float("inf"),
        wrapping: Wrapping = pydantic.Field(default_factory=Wrapping),  # noqa: B008
    ):
        paid.append(fee)

    with gate.run("first"):
        with gate.options(key=name):
            before([OldItem(sku="paid")])
        refusal(before, [OldItem(sku="lost")])
    with gate.run("second"):
        with gate.options(key=name):
            assert after([NewItem(sku="paid")]) == "receipt"
        assert refusal(after, [NewItem(sku="lost")]).code == "outcome_unknown"
        assert refusal(after, [NewItem(sku="lost")], fee=2).code == "outcome_unknown"
        after([NewItem(sku="lost")], fee=3)
    assert paid == ["paid", "lost", 3]


def test_the_model_may_give_repeat_of_as_an_argument(gate, name):
    sent = []
    send = gate.tool(name=name)(lambda text: sent.append(text))
    send("hi")
    send("hi", repeat_of=refusal(send, "hi").twin)
    assert sent == ["hi", "hi"]
    assert "repeat_of" in inspect.signature(send).parameters
    assert "repeat_of" not in inspect.signature(gate.tool(effect="read")(lambda text: text)).parameters


def test_equal_calls_from_threads_and_tasks_have_one_effect(gate, name):
    paid = []

    async def pay_async(amount: int):
        paid.append(amount)
        await asyncio.sleep(0.05)

    async def gather():
        return await asyncio.gather(*(gate.tool(name=name)(pay_async)(1) for _ in range(30)), return_exceptions=True)

    pay = gate.tool(name=name)(lambda amount: paid.append(amount))
    with ThreadPoolExecutor(30) as threads:
        ends = [call.exception() for call in [threads.submit(pay, 2) for _ in range(30)]]
    ends += asyncio.run(gather())
    assert paid == [2, 1]
    assert [error.code for error in ends if error] == ["duplicate"] * 58


def test_each_thread_has_its_own_run(gate, server, name):
    together = threading.Barrier(4, timeout=PATIENCE)
    act = gate.tool(name=name)(lambda: None)

    def serve(user):
        with gate.run(user + "-run", user=user):
            together.wait()
            act()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(serve, "abcd"))
    assert {(call["user"], call["run"]) for call in server.calls(tool=name)} == {(u, u + "-run") for u in "abcd"}


class Speed(enum.Enum):
    FAST = "fast"


class Address(pydantic.BaseModel):
    street: str
    zip_code: str = pydantic.Field(alias="zip")


@dataclasses.dataclass
class Label:
    price: Decimal
    due: datetime.date


def test_typed_arguments_reach_the_function_and_a_replay_has_its_type(gate, name):
    got = []

    @gate.tool(name=name)
    def post(to: Address, speed: Speed, price: Decimal, tags: set[str], due: datetime.date, seal: bytes) -> Label:
        got.append(to)
        return Label(price, due)

    address, due = Address(street="High", zip="N1"), datetime.date(2030, 1, 2)
    with gate.options(key=name):
        first = post(address, Speed.FAST, Decimal("5.50"), {"a", "b"}, due, b"\xff")
        replay = post(address, Speed.FAST, Decimal("5.5"), {"b", "a"}, due, b"\xff")
    assert first == replay == Label(Decimal("5.5"), due)
    assert len(got) == 1 and got[0] is address


class Charge(pydantic.BaseModel, extra="forbid"):
    cents: Annotated[int, pydantic.AfterValidator(lambda pounds: 100 * pounds)] = pydantic.Field(validation_alias="sum")
    card: str = pydantic.Field("visa", serialization_alias="Card")

    @pydantic.computed_field
    def nonce(self) -> str:
        return secrets.token_hex()


def test_a_model_may_be_written_otherwise_than_it_is_read(gate, name):
    @gate.tool(name=name)
    def pay(charge: Charge):
        return charge.cents

    assert pay(Charge(sum=5)) == 500
    assert refusal(pay, Charge(sum=5)).code == "duplicate"


def test_approved_arguments_are_not_converted_twice(gate, server, name):
    @gate.tool(name=name, identity=["order_id"], approval="true")
    def pay(order_id: str, cents: Annotated[int, pydantic.AfterValidator(lambda pounds: 100 * pounds)]):
        return cents

    refusal(pay, "o_1", 500)
    server.decide("approve", tool=name)
    assert refusal(pay, "o_1", 700).side_effect == "none"


def test_arguments_are_repaired_or_refused_before_the_function_runs(gate, name):
    got = []

    @gate.tool(name=name)
    def pay(amount: int, memo: str = None, fee: Decimal = 0, **more):  # noqa: RUF013 (people write this)
        got.append((amount, more))

    pay("500", schema=1)
    assert refusal(pay, "much").next == "replan"
    with pytest.raises(TypeError, match="memo"):
        pay(1, object())
    with pytest.raises(TypeError, match="amount"):
        pay()
    assert refusal(pay, 2, "\udc80").side_effect == "none"
    assert got == [(500, {"schema": 1})]


def test_a_method_and_an_ignored_parameter_stay_out_of_the_call(gate, server, name):
    class Till:
        @gate.tool(name=name, ignore=["lock"])
        def pay(self, amount: int, lock: threading.Lock):
            return [type(self).__name__, lock.locked()]

    assert Till().pay(5, threading.Lock()) == ["Till", False]
    assert server.ended_call(tool=name)["arguments"] == {"amount": 5}


def test_what_cannot_be_guarded_is_refused_at_once(gate):
    def generator():
        yield

    async def async_generator():
        yield

    for function in (generator, async_generator, lambda *values: 0, lambda repeat_of: 0, Address):
        with pytest.raises(TypeError):
            gate.tool(function)
    with pytest.raises(TypeError, match="list"):
        gate.tool(identity="order_id")


def circular():
    value = []
    value.append(value)
    return value


@pytest.mark.parametrize("make", [object, circular, lambda: iter([1]), lambda: "\udc80", lambda: "x" * 5_000_000])
def test_a_result_that_cannot_be_stored_is_still_a_success(gate, server, name, make):
    made = []

    @gate.tool(name=name)
    def act():
        made.append(make())
        return made[0]

    with gate.options(key=name):
        assert act() is made[0]
        assert isinstance(act(), str)
    assert len(made) == 1
    assert server.ended_call(tool=name)["status"] == "succeeded"


def test_a_number_that_json_lacks_is_replayed(gate, name):
    @gate.tool(name=name)
    def measure() -> list[float]:
        return [1.5, float("inf")]

    with gate.options(key=name):
        assert measure() == measure()


def test_a_large_result_is_replayed_whole(gate, name):
    export = gate.tool(name=name)(lambda: ["row"] * 50_000)
    with gate.run(user="u/7 &"), gate.options(key=name):
        assert export() == export()


def test_a_result_that_reports_a_failure_is_one(gate, name):
    error = refusal(gate.tool(name=name)(lambda: {"ok": False, "error": "card_declined"}))
    assert error.status == "failed"


def test_a_keyed_function_is_retried_under_one_id(gate, name):
    attempts = []

    @gate.tool(name=name, effect="keyed", key_ttl=datetime.timedelta(hours=1))
    def charge():
        attempts.append(current_call())
        if len(attempts) == 1:
            raise ConnectionResetError
        return "charged"

    assert charge() == "charged"
    assert [(call.id, call.attempt) for call in attempts] == [(attempts[0].id, 1), (attempts[0].id, 2)]


def test_only_not_applied_frees_the_call(gate, name):
    faults = [NotApplied("the till is closed"), ValueError("half done")]

    @gate.tool(name=name)
    def pay():
        raise faults.pop(0)

    first, second, third = refusal(pay), refusal(pay), refusal(pay)
    assert (first.side_effect, second.side_effect, third.code) == ("none", "possible", "duplicate")
    assert "the till is closed" in first.message
    assert isinstance(second.__cause__, ValueError)


def test_an_approved_call_runs_with_the_approved_arguments(gate, server, name):
    paid = []

    @gate.tool(name=name, identity=["order_id"], approval="true")
    def refund(order_id: str, amount: Decimal):
        paid.append(amount)

    assert refusal(refund, "o_1", Decimal(500)).awaits_approval
    server.decide("approve", tool=name)
    refund("o_1", Decimal(9000))
    assert paid == [Decimal(500)]


def test_a_function_may_call_guarded_functions_and_never_waits_for_itself(gate, name):
    notify = gate.tool(name=name + "_notify")(lambda: "told")

    @gate.tool(name=name)
    def refund():
        return [notify(), refusal(refund).next]

    with gate.options(key=name):
        assert refund() == ["told", "wait"]


def test_a_sensitive_argument_reaches_only_the_function(gate, server, name):
    charge = gate.tool(name=name, sensitive=["card"], approval="true")(lambda card: card == "4242424242424242")
    refusal(charge, "4242424242424242")
    assert "42424242" not in str(server.calls(tool=name))
    server.decide("approve", tool=name)
    assert charge("4242424242424242") is True


def test_credentials_stay_with_their_user(gate, shop, name):
    with gate.run(user="u_7", credentials={"shop": "the-secret-of-u-7"}):
        with gate.run(name):
            gate.call("own", {"order_id": name})
        with gate.run(user="u_8"):
            assert refusal(gate.call, "own", {"order_id": name}).side_effect == "none"
    assert shop.count(name) == 1
    with pytest.raises(TypeError, match="user"):
        gate.run(credentials={"shop": "the-secret-of-nobody"})


def test_a_fault_of_the_program_is_not_for_the_model(gate, server, name):
    ran = []
    for guard, cause in [
        (Gateway(server.url, "wrong").tool(name=name), "401"),
        (Gateway(server.url, "line\nbreak").tool(name=name), "token"),
        (gate.tool(name=name, idenity=["x"]), "idenity"),
        (gate.tool(name="ship"), "ship"),
    ]:
        with pytest.raises(GatewayError, match=cause):
            guard(lambda text: ran.append(text))("hi")
    with pytest.raises(GatewayError, match="413"):
        gate.tool(name=name)(lambda text: ran.append(text))("x" * 5_000_000)
    assert not ran


def test_an_argument_that_hides_its_value_is_refused_and_a_result_is_not(gate, name):
    class Login(pydantic.BaseModel):
        password: pydantic.SecretStr

    @gate.tool(name=name)
    def set_login(login: Login | None) -> Login:
        return Login(password="generated")

    with pytest.raises(TypeError, match="sensitive"):
        set_login(Login(password="one"))
    with gate.run(name):
        assert set_login(None).password.get_secret_value() == "generated"
        assert refusal(set_login, None).answer["result"] == {"password": "**********"}
