openapi: 3.1.0
info: { title: Shop, version: "1" }
security: [{ customer: [] }]
paths:
  /orders:
    get:
      operationId: list_orders
      summary: Use when the customer has not said which order they mean. Returns all their orders.
  /orders/{id}:
    get:
      operationId: get_order
      summary: Use to look up one order, and always before a refund. Returns its item, status, total and refunds.
      parameters: [{ $ref: "#/components/parameters/id" }]
  /orders/{id}/refunds:
    post:
      operationId: refund_order
      summary: Use to give money back for an order that you have looked up. Returns the amount refunded so far.
      parameters: [{ $ref: "#/components/parameters/id" }]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [amount]
              properties:
                amount: { type: number, exclusiveMinimum: 0, description: How much to give back }
  /emails:
    post:
      operationId: send_email
      summary: Use when the customer asks for something in writing. Returns whom it was sent to.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              required: [subject, text]
              properties:
                subject: { type: string, description: One line }
                text: { type: string, description: "Plain text, in the customer's language" }
components:
  parameters:
    id: { name: id, in: path, required: true, description: The order number, schema: { type: string } }
  securitySchemes:
    customer: { type: http, scheme: bearer }
