openapi: 3.1.0
info: {title: Library, version: "1"}
paths:
  /books:
    get:
      operationId: findBooks
      summary: Find books by their subjects
      parameters:
        - {name: subjects, in: query, explode: false, schema: {type: array, items: {type: string}}}
      responses: {"200": {description: The books.}}
  /shelves/{isbn}:
    put:
      operationId: setShelf
      summary: Say where a book stands
      parameters:
        - {name: isbn, in: path, required: true, schema: {type: string}}
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [shelf], properties: {shelf: {type: string}}}
      responses: {"200": {description: The book.}}
  /loans:
    post:
      operationId: lendBook
      summary: Lend a book to a member
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Loan"}
      responses: {"201": {description: The loan.}}
    delete:
      operationId: clearLoans
      tags: [admin]
      responses: {"204": {description: No loan is left.}}
components:
  schemas:
    Loan:
      type: object
      required: [id, isbn, member]
      properties:
        id: {type: string, readOnly: true}
        isbn: {type: string}
        member: {type: integer}
        days: {type: integer, maximum: 28, default: 14}
