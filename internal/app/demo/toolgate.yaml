budgets:
  refunds_per_order: {tools: [refund], max: 2, per: 24h, by: args.order_id}
tools:
  get_order:
    description: Look up an order, with its total and what has been refunded, in cents.
    effect: read
    input_schema: {type: object, required: [order_id], properties: {order_id: {type: string}}}
    http: {method: GET, url: "http://{{.Shop}}/orders/{order_id}"}
  refund:
    description: Refund part of an order. The amount is in cents.
    effect: write
    input_schema:
      type: object
      required: [order_id, amount]
      properties: {order_id: {type: string}, amount: {type: integer, minimum: 1}, note: {type: string}}
    approval: "args.amount > 50000"
    http: {method: POST, url: "http://{{.Shop}}/refunds"}
