openapi: 3.1.0
info:
  title: poetbot
  version: 0.1.0
  description: >-
    Classical Chinese poems from words or a photo. Messages are in Chinese where Accept-Language
    begins with zh, and otherwise in English. A field that a body does not list here is refused.
paths:
  /api/poems:
    post:
      summary: Ask for a poem
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/PoemBody", unevaluatedProperties: false }
          multipart/form-data:
            schema:
              allOf: [$ref: "#/components/schemas/PoemBody", $ref: "#/components/schemas/Photo"]
              unevaluatedProperties: false
      responses:
        "202": { $ref: "#/components/responses/Accepted" }
        default: &error { $ref: "#/components/responses/Error" }
  /api/poems/{id}:
    parameters: &id
      - { name: id, in: path, required: true, schema: { type: string } }
    get:
      summary: The poem, or how its job stands
      parameters:
        - name: wait
          in: query
          description: Seconds to wait for the result, of which 60 at most are used.
          schema: { type: number, minimum: 0, default: 0 }
      responses:
        "200":
          description: The job
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Job" }
        default: *error
    delete:
      summary: Erase a poem of any chat, with its votes
      security: [admin: []]
      responses:
        "204": { description: Erased }
        default: *error
  /api/poems/{id}/card:
    parameters: *id
    get:
      summary: The poem's card, for five minutes after it is written
      responses:
        "200":
          description: The card
          content: { image/jpeg: {} }
        default: *error
  /api/poems/{id}/again:
    parameters: *id
    post:
      summary: Another poem for the same request, or the same poem with one new line
      description: >-
        A photo is used only for the new card, as the themes are already known. For a mended poem,
        a request with no `line` mends the original anew, and often gives the same.
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/AgainBody", unevaluatedProperties: false }
          multipart/form-data:
            schema:
              allOf: [$ref: "#/components/schemas/AgainBody", $ref: "#/components/schemas/Photo"]
              unevaluatedProperties: false
      responses:
        "202": { $ref: "#/components/responses/Accepted" }
        default: *error
  /api/poems/{id}/votes:
    parameters: *id
    post:
      summary: Set the poem's one vote
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/VoteBody" }
      responses:
        "200":
          description: The vote and the counts
          content:
            application/json:
              schema:
                required: [value, up, down]
                additionalProperties: &integer { type: integer }
        default: *error
  /api/stats:
    get:
      summary: The web's totals or, with the admin token, everyone's in full
      security: [{}, admin: []]
      parameters:
        - name: rows
          in: query
          description: How many days, and how many of each other field's commonest values.
          schema: { type: integer, minimum: 1, maximum: 2000, default: 30 }
      responses:
        "200":
          description: The statistics
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Statistics" }
        default: *error
  /api/mend:
    post:
      summary: Ask for the nearest regular poem to one of your own
      description: >-
        It is a job like any other, under the same limits. The poem's `changes` say what changed
        and why.
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/MendBody" }
      responses:
        "202": { $ref: "#/components/responses/Accepted" }
        default: *error
  /api/check:
    post:
      summary: Check a poem's tones and rhymes
      requestBody: &text
        content:
          application/json:
            schema: { $ref: "#/components/schemas/TextBody" }
      responses:
        "200":
          description: The report
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Report" }
        default: *error
  /api/segment:
    post:
      summary: Cut verse into words
      requestBody: *text
      responses:
        "200":
          description: Each line's words
          content:
            application/json:
              schema:
                required: [words]
                properties:
                  words: &words { type: array, items: &strings { type: array, items: { type: string } } }
        default: *error
  /api/privacy:
    get:
      summary: What leaves the machine, for a large model
      description: Show the notice to people before they ask for a poem.
      responses:
        "200":
          description: What is sent, and a notice that says so. It is empty where nothing is.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Privacy" }
        default: *error
  /healthz:
    get:
      summary: Whether the front end runs
      responses:
        "200": { description: It does }
  /readyz:
    get:
      summary: Whether Redis answers and a worker has its model
      responses:
        "200": { description: They do }
        default: *error
  /metrics:
    get:
      summary: Metrics for Prometheus. Those that count poems need the admin token.
      security: [{}, admin: []]
      responses:
        "200":
          description: The text format
          content: { text/plain: {} }
        default: *error
components:
  securitySchemes:
    admin: { type: http, scheme: bearer }
  responses:
    Accepted:
      description: The job is stored, and will end in a poem or a failure.
      content:
        application/json:
          schema: { required: [id], properties: { id: &string { type: string } } }
    Error:
      description: >-
        400 bad input, 401 wrong token, 403 another site's request or a foreign Host, 404, 408 a
        stalled upload, 413 too large, 429 this address has too many jobs waiting or has used its
        allowance, 503 busy, no room for web poems, or Redis away. The last two have a Retry-After
        header.
      content:
        application/json:
          schema: { required: [error], properties: { error: *string } }
  schemas:
    Photo:
      properties:
        photo: { type: string, format: binary, description: Up to 20 MB and 120 megapixels }
    PoemBody:
      type: object
      description: It needs a theme, a photo, an acrostic, a first line or a poem.
      properties:
        theme: { type: string, maxLength: 200, examples: [明月] }
        card: &card { type: boolean, default: false, description: Also draw a card }
        form: &form { type: string, examples: [五绝, 七绝, 五律, 七律] }
        seed: &seed { type: integer, minimum: 0 }
        acrostic: { type: string, description: 2-8 characters to head the lines }
        first_line: { type: string, description: A line of 5 or 7 characters to continue }
        poem: { type: string, description: A poem of your own to change }
        rewrite: &line { type: integer, minimum: 1, maximum: 8, description: The line to replace }
        book: &book { type: string, examples: [平水韵, 中华新韵, pingshui, xinyun] }
        rhyme: &rhyme { type: string, description: "A group, such as 尤, or a character in it" }
        script: &script { enum: [simplified, traditional] }
    AgainBody:
      type: object
      properties:
        card: *card
        line: *line
        form: *form
        theme: { type: string, description: One of the poem's choices }
        phrase: { type: string, description: "One of that theme's phrases, for line 1" }
        seed: *seed
    MendBody:
      type: object
      required: [text]
      additionalProperties: false
      properties:
        text: { type: string, description: "A 绝句 or 律诗, with its title or without" }
        book: *book
        rhyme: *rhyme
        seed: *seed
        card: *card
    VoteBody:
      type: object
      required: [value]
      additionalProperties: false
      properties:
        value: { enum: [1, -1, 0], description: 0 takes the vote back }
        reason: { enum: [off_topic, unreadable, dull], description: Only with -1 }
    TextBody:
      type: object
      required: [text]
      additionalProperties: false
      properties: { text: *string, book: *book }
    Job:
      type: object
      required: [id, status, title, lines]
      additionalProperties: false
      properties:
        id: *string
        status: { enum: [queued, done, failed] }
        place: { type: integer, description: "While queued: its place, from 1" }
        writing: { type: boolean, description: "While queued: whether a worker has taken it" }
        error: { type: string, description: When failed }
        title: &maybe { type: [string, "null"] }
        lines: *strings
        pinyin: *strings
        themes: *strings
        choices:
          type: object
          description: Its themes, then others that nearly fitted, each with phrases
          additionalProperties: *strings
        phrase: *string
        times: { type: string, description: The seasons and hours that the request allowed }
        form: *form
        seed: *seed
        book: *book
        script: *script
        acrostic: *string
        writer: { enum: [bundle, llm], description: "The bundle's networks, or a large model" }
        meaning:
          type: string
          description: >-
            Plain text, in the language that the poem was asked for in. It is empty unless a large
            model gave it.
        notes:
          type: array
          items:
            required: [kind, about, text]
            properties:
              kind: { enum: [instead, unsure, rule, care, fallback] }
              about: *string
              text: *string
        mended: { type: boolean, description: Whether it answers a request to mend }
        changes:
          type: array
          description: What mending changed. It is empty for a poem that was regular already.
          items:
            required: [line, position, old, new, reason, about, options, text]
            additionalProperties: false
            properties:
              line: { type: integer, description: "Of the mended poem, from 1" }
              position: { type: integer, description: "Of the first character, from 1" }
              old: *string
              new: *string
              reason: { enum: [level, oblique, rhyme, unknown, moved] }
              about: { type: string, description: "The rhyme group, or a moved line's old number" }
              options: { <<: *strings, description: Up to five other words that fit there }
              text: *string
        votes: { required: [up, down], additionalProperties: *integer }
    Privacy:
      type: object
      required: [shared, notice]
      additionalProperties: false
      properties:
        shared: { enum: [nothing, words, photos], description: With photos go the words too }
        notice: *string
    Figures:
      type: object
      required: [poems, failed, refused, failure_rate, votes, up, down, voters, rated_share,
                 satisfaction, interval, reasons, latency_ms]
      properties:
        poems: *integer
        failed: *integer
        refused: { type: integer, description: Bad input that a worker found }
        failure_rate: &share { type: [number, "null"] }
        votes: *integer
        up: *integer
        down: *integer
        voters: *integer
        rated_share: *share
        satisfaction: *share
        interval: &interval { type: [array, "null"], items: { type: number }, description: At 95% }
        reasons: { required: [off_topic, unreadable, dull], additionalProperties: *integer }
        latency_ms: { required: [p50, p90, p99], additionalProperties: { type: [integer, "null"] } }
    Statistics:
      $ref: "#/components/schemas/Figures"
      required: [scope]
      unevaluatedProperties: false
      properties:
        scope: { enum: [web, all] }
        by:
          required: [day, input, form, theme, channel, writer, bundle, arm]
          additionalProperties:
            type: array
            items:
              $ref: "#/components/schemas/Figures"
              required: [value]
              properties: { value: *string }
        experiments:
          type: array
          items:
            required: [name, verdict]
            additionalProperties: false
            properties:
              name: *string
              verdict: { enum: [too_few, chance, a_better, b_better] }
              difference: *share
              interval: *interval
              p_value: *share
    Report:
      type: object
      additionalProperties: false
      properties:
        ok: { type: boolean }
        verdict: { enum: [regular, faulty, old style, cannot judge] }
        form: *string
        pattern: *maybe
        book: *book
        rhyme: *maybe
        lines: *strings
        words: *words
        tones: *strings
        parallelism: { type: array, items: { type: number } }
        findings:
          type: array
          items:
            additionalProperties: false
            properties:
              kind: *string
              severity: { enum: [fault, warning, note] }
              line: *integer
              position: *integer
              char: *string
              explanation: *string
