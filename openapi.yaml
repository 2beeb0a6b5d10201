openapi: 3.1.0
info:
  title: dalsegno
  description: 'Durable tool-using agents. Enums are open: expect new values.'
  license:
    name: Apache-2.0
    identifier: Apache-2.0
  version: 0.1.0
paths:
  /healthz:
    get:
      tags:
      - operations
      summary: Is the process alive?
      operationId: healthz
      responses:
        '200':
          description: It is
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
  /metrics:
    get:
      tags:
      - operations
      summary: This node's metrics
      description: They cover every tenant, so the key must be one of the operator's own tenant, `default`.
      operationId: metrics
      responses:
        '200':
          description: For Prometheus
          content:
            application/openmetrics-text:
              schema:
                type: string
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /openapi.yaml:
    get:
      tags:
      - operations
      summary: This description
      operationId: openapi
      responses:
        '200':
          description: OpenAPI 3.1
          content:
            application/yaml:
              schema:
                type: string
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
  /readyz:
    get:
      tags:
      - operations
      summary: Can it take tasks?
      description: |-
        503 while the database does not answer or cannot be written, once shutdown has begun, and once a later
        release has migrated the database.
      operationId: readyz
      responses:
        '200':
          description: It can
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Health'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
  /v1/actions:
    get:
      tags:
      - actions
      summary: List the actions that wait
      description: Those of the oldest task first.
      operationId: list_actions
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: type
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/ActionType'
          enum:
          - approval
          - client_tool
          - in_doubt
          - question
          - credential
      - name: agent
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: user
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of actions
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_OpenAction'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/agent-models:
    get:
      tags:
      - agents
      summary: List the models that this tenant's agents may name
      operationId: list_agent_models
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id or name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of models, by name
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_AgentModel'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/agents:
    get:
      tags:
      - agents
      summary: List agents
      operationId: list_agents
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id or name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of agents, by name
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Agent'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    post:
      tags:
      - agents
      summary: Create an agent
      description: It can name only the models and tools that the operator has given to this tenant.
      operationId: create_agent
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DefineAgent'
        required: true
      responses:
        '201':
          description: The agent
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Agent'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: A model, tool, zone, pattern or limit cannot be used
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/agents/{name}:
    get:
      tags:
      - agents
      summary: Read an agent
      operationId: get_agent
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: version
        in: query
        description: In place of the current one. The name may also end in `@VERSION`.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The agent
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Agent'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    put:
      tags:
      - agents
      summary: Replace an agent
      description: This makes a new version. Tasks that have been accepted keep theirs.
      operationId: replace_agent
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DefineAgent'
        required: true
      responses:
        '200':
          description: The agent
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Agent'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: A model, tool, zone, pattern or limit cannot be used
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
    delete:
      tags:
      - agents
      summary: Delete an agent
      description: Its tasks stay, and those that are unfinished go on.
      operationId: delete_agent
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '204':
          description: It is gone
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/agents/{name}/diff:
    get:
      tags:
      - agents
      summary: Compare two versions
      operationId: compare_agent_versions
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: from
        in: query
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: to
        in: query
        description: The default is the current version.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: What differs, in one page
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_VersionChange'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/agents/{name}/rollback:
    post:
      tags:
      - agents
      summary: Make a version the current one
      description: |-
        It ends a running rollout. For an agent from the config it holds until the config changes that agent, and gives back no
        tool or permission that the config has taken away.
      operationId: roll_agent_back
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RollBack'
        required: true
      responses:
        '200':
          description: The agent
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Agent'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/agents/{name}/rollout:
    get:
      tags:
      - agents
      summary: Read an agent's latest rollout
      operationId: get_rollout
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The rollout, with both sides
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Rollout'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    put:
      tags:
      - agents
      summary: Start a rollout, or change its share
      description: It is rolled back by itself if the candidate is worse beyond noise, in failures, feedback or cost.
      operationId: put_rollout
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/StartRollout'
        required: true
      responses:
        '200':
          description: The rollout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Rollout'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: There is no other version to compare this one with, or no such webhook
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
    delete:
      tags:
      - agents
      summary: Stop a rollout
      operationId: stop_rollout
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The rollout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Rollout'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/agents/{name}/rollout/promote:
    post:
      tags:
      - agents
      summary: Make a rollout's candidate the current version
      operationId: promote_rollout
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The rollout
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Rollout'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/agents/{name}/tools:
    get:
      tags:
      - agents
      summary: List or search an agent's tools
      operationId: list_agent_tools
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: query
        in: query
        description: Ranks them for this text, as `find_tools` does. Without it they are in the order of their names.
        required: false
        schema:
          type: string
          maxLength: 1000
          pattern: ^[^\x00]*$
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of tools
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/AgentTools'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/agents/{name}/versions:
    get:
      tags:
      - agents
      summary: List an agent's versions
      description: The latest 100, newest first.
      operationId: list_agent_versions
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The versions
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_AgentVersion'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    post:
      tags:
      - agents
      summary: Draft a version
      description: It does not become current, but a task or a rollout can name it. Not for an agent from the config.
      operationId: draft_agent_version
      parameters:
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DefineAgent'
        required: true
      responses:
        '201':
          description: The version
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Agent'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: A model, tool, zone, pattern or limit cannot be used
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/audit:
    get:
      tags:
      - operations
      summary: Read the audit log
      description: Newest first.
      operationId: list_audit_entries
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: action
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/AuditAction'
          enum:
          - key_created
          - key_revoked
          - agent_created
          - agent_replaced
          - agent_deleted
          - agent_drafted
          - agent_rolled_back
          - rollout_set
          - rollout_promoted
          - rollout_rolled_back
          - base_set
          - base_deleted
          - document_added
          - document_changed
          - document_deleted
          - config_reloaded
          - actions_decided
          - task_erased
          - batch_erased
          - thread_erased
          - user_erased
      - name: subject
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: erased
        in: query
        description: The name of a user or a thread, whose hash then takes the place of `subject`.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: key_id
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of entries
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_AuditEntry'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/backtests:
    post:
      tags:
      - debugging
      summary: Backtest stored tasks
      description: Replays a page of them, newest first. No model and no tool is called.
      operationId: backtest_tasks
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BacktestRequest'
        required: false
      responses:
        '200':
          description: The tasks that would go otherwise
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Backtest'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: A label is too long as JSON, or `against` is given with `as_recorded`
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/batches:
    get:
      tags:
      - batches
      summary: List batches
      operationId: list_batches
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id or name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of batches, newest first
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Batch'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    post:
      tags:
      - batches
      summary: Start a batch
      description: Each row becomes a task of its own when its turn comes. All rows are durable before the reply.
      operationId: create_batch
      parameters:
      - name: Idempotency-Key
        in: header
        description: A repeat with the same rows returns the first batch
        required: false
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateBatch'
        required: true
      responses:
        '202':
          description: The batch
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Batch'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The input, schema, zone, budget or webhook does not suit the agent or the other fields
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/batches/preview:
    post:
      tags:
      - batches
      summary: Preview a batch
      description: Reads the whole file as a batch would, and starts nothing.
      operationId: preview_batch
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PreviewBatch'
        required: true
      responses:
        '200':
          description: The file's columns, and its first rows with their inputs
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BatchPreview'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/batches/{id}:
    get:
      tags:
      - batches
      summary: Read a batch
      operationId: get_batch
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The batch
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Batch'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    delete:
      tags:
      - batches
      summary: Erase a batch
      description: Its tasks go with it. 409 until it has ended.
      operationId: erase_batch
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '204':
          description: It is gone
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
    patch:
      tags:
      - batches
      summary: Change a batch's limits
      description: One that its budget or its sample has paused goes on, if the new limits allow that.
      operationId: update_batch
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateBatch'
        required: false
      responses:
        '200':
          description: The batch
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Batch'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The budget does not suit a batch of this agent
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/batches/{id}/cancel:
    post:
      tags:
      - batches
      summary: Cancel a batch
      description: Its unfinished tasks are cancelled, and its results stay.
      operationId: cancel_batch
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The batch
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Batch'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/batches/{id}/events:
    get:
      tags:
      - batches
      summary: Stream a batch's progress
      description: |-
        Each event has the whole batch as its `data`, and none has an id. They are `batch.running` or `batch.paused`, a few
        times a second at most, and last `batch.completed` or `batch.cancelled`.
      operationId: stream_batch
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The events
          content:
            text/event-stream:
              schema:
                anyOf:
                - $ref: '#/components/schemas/ServerSentEvent'
                - type: string
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/batches/{id}/pause:
    post:
      tags:
      - batches
      summary: Pause a batch
      description: The rows that have started go on to their end.
      operationId: pause_batch
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The batch
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Batch'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/batches/{id}/results:
    get:
      tags:
      - batches
      summary: Download a batch's results
      description: At any time, with a line for every row. A JSON line is `{index, task_id, status, output, error}`, with the file's `row`.
      operationId: download_results
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: format
        in: query
        description: The default is `jsonl`.
        required: false
        schema:
          type: string
          enum:
          - jsonl
          - csv
          - xlsx
      responses:
        '200':
          description: The file
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/batches/{id}/resume:
    post:
      tags:
      - batches
      summary: Resume a batch
      description: After a sample, it runs the rest.
      operationId: resume_batch
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The batch
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Batch'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/batches/{id}/retry:
    post:
      tags:
      - batches
      summary: Run a batch's failed rows again
      description: A row whose task has written goes on from where it stopped, and any other gets a new task. A paused batch stays so.
      operationId: retry_batch
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The batch
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Batch'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/deliveries:
    get:
      tags:
      - webhooks
      summary: List webhook deliveries
      description: Those of the newest task first.
      operationId: list_deliveries
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: task_id
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: webhook
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: status
        in: query
        required: false
        schema:
          $ref: '#/components/schemas/DeliveryStatus'
          enum:
          - pending
          - delivered
          - failed
      responses:
        '200':
          description: A page of deliveries
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Delivery'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/diagnoses:
    get:
      tags:
      - tasks
      summary: Count diagnoses
      description: One line for each agent and problem, the commonest first. `GET /v1/tasks?diagnosis=` lists the tasks.
      operationId: count_diagnoses
      parameters:
      - name: agent
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: created_after
        in: query
        description: The default is a week ago.
        required: false
        schema:
          type: string
          format: date-time
      responses:
        '200':
          description: The lines, in one page
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_DiagnosisCount'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/documents/{id}/passages:
    get:
      tags:
      - knowledge
      summary: Read a document's passages
      description: They are what a search finds and an answer cites. A key reads them whatever the document's `readers`.
      operationId: list_passages
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The number that the previous page ended with.
        required: false
        schema:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
      - name: containing
        in: query
        description: Text to find word for word. Without `after`, the page then begins one passage before it.
        required: false
        schema:
          type: string
          maxLength: 2000
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of passages, in order
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/DocumentPassages'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/files:
    post:
      tags:
      - files
      summary: Upload a file
      description: Send a form with one file, or the bytes alone with `name`. An upload that no task takes is deleted after a day.
      operationId: upload_file
      parameters:
      - name: name
        in: query
        description: The file's name. A form may give it instead.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/octet-stream:
            schema:
              type: string
              format: binary
          multipart/form-data:
            schema:
              $ref: '#/components/schemas/UploadForm'
        required: true
      responses:
        '201':
          description: The upload, whose `id` goes into a task's `files`
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/File'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The file has no name that can be used as a path
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
      - user: []
  /v1/keys:
    get:
      tags:
      - keys
      summary: List keys
      operationId: list_keys
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id or name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of keys, without their secrets
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Key'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
    post:
      tags:
      - keys
      summary: Make a key
      description: From the first key on, every request needs one.
      operationId: create_key
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateKey'
        required: false
      responses:
        '201':
          description: The key
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewKey'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/keys/{id}:
    delete:
      tags:
      - keys
      summary: Revoke a key
      description: It is refused from the next request on, and so are the task tokens made with it.
      operationId: revoke_key
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The key
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Key'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/knowledge:
    get:
      tags:
      - knowledge
      summary: List knowledge bases
      operationId: list_bases
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id or name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of bases, by name
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_KnowledgeBase'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/knowledge/{base}:
    get:
      tags:
      - knowledge
      summary: Read a knowledge base
      operationId: get_base
      parameters:
      - name: base
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The base
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/KnowledgeBase'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    put:
      tags:
      - knowledge
      summary: Make a knowledge base, or change its settings
      operationId: put_base
      parameters:
      - name: base
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,63}$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PutKnowledgeBase'
        required: false
      responses:
        '200':
          description: The base, with the documents that it had
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/KnowledgeBase'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
    delete:
      tags:
      - knowledge
      summary: Erase a knowledge base
      operationId: delete_base
      parameters:
      - name: base
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '204':
          description: It is gone, with its documents
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/knowledge/{base}/documents:
    get:
      tags:
      - knowledge
      summary: List a base's documents
      operationId: list_documents
      parameters:
      - name: base
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: status
        in: query
        required: false
        schema:
          type: string
          enum:
          - queued
          - ready
          - failed
      responses:
        '200':
          description: A page of documents, by name
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Document'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    post:
      tags:
      - knowledge
      summary: Add or replace a document
      description: It is read in the background, unless its content is what the document has already.
      operationId: add_document
      parameters:
      - name: base
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AddDocument'
        required: true
      responses:
        '202':
          description: The document, which is durable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Document'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: A label is too long as JSON, or a text has no `name`
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/knowledge/{base}/documents/{id}:
    get:
      tags:
      - knowledge
      summary: Read a document's status
      operationId: get_document
      parameters:
      - name: base
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The document
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Document'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    delete:
      tags:
      - knowledge
      summary: Erase a document
      description: Tasks that were shown its passages keep them in their journals.
      operationId: delete_document
      parameters:
      - name: base
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '204':
          description: It is gone
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
    patch:
      tags:
      - knowledge
      summary: Change a document's readers or labels
      description: It holds for every search that begins afterwards.
      operationId: update_document
      parameters:
      - name: base
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateDocument'
        required: false
      responses:
        '200':
          description: The document
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Document'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: A label is too long as JSON, or a text has no `name`
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/knowledge/{base}/search:
    get:
      tags:
      - knowledge
      summary: Search a knowledge base
      description: As `search_knowledge` does. `metadata.NAME=VALUE` keeps the documents with that label.
      operationId: search_base
      parameters:
      - name: base
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: query
        in: query
        description: Only its first 2000 characters count.
        required: true
        schema:
          type: string
          minLength: 1
          pattern: ^[^\x00]*[^\x00\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000][^\x00]*$
      - name: limit
        in: query
        description: From 1 to 100. The default is 10.
        required: false
        schema:
          type: integer
          maximum: 100
          minimum: 1
      - name: user
        in: query
        description: Searches as this user. With no user and no group, only documents without `readers` are found.
        required: false
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      - name: groups
        in: query
        description: With commas between.
        required: false
        schema:
          type: string
          pattern: ^( *[^,\x00-\x1f\x7f-\x9f\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]([^,\x00-\x1f\x7f-\x9f]*[^,\x00-\x1f\x7f-\x9f\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000])? *(,|$))*$
      - name: metadata
        in: query
        style: deepObject
        explode: true
        schema:
          type: object
          propertyNames:
            pattern: ^[^\x00]*$
          additionalProperties:
            type: string
            pattern: ^[^\x00]*$
        description: Keeps what has these labels. `metadata[NAME]` and `metadata.NAME` mean the same.
      responses:
        '200':
          description: Passages, best first
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/KnowledgeHits'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/me:
    get:
      tags:
      - keys
      summary: Say whose key this is, and what it may do
      operationId: get_me
      responses:
        '200':
          description: The caller
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Principal'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key: []
      - user: []
  /v1/memories:
    get:
      tags:
      - memories
      summary: Search or list a user's memories
      description: With `query` the best come first, and without it the newest.
      operationId: list_memories
      parameters:
      - name: user
        in: query
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      - name: query
        in: query
        description: What to search for. Only its first 2000 characters count.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: tag
        in: query
        description: Only memories with this tag.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id that the previous page ended with. Not with `query`.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of memories
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MemoryPage'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: '`after` is no memory of this user, or is given with `query`'
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    post:
      tags:
      - memories
      summary: Store a memory
      description: If the user already has one with the same text, that one is returned as it is.
      operationId: create_memory
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateMemory'
        required: true
      responses:
        '201':
          description: The memory
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Memory'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
    delete:
      tags:
      - memories
      summary: Erase all of a user's memories
      operationId: erase_memories
      parameters:
      - name: user
        in: query
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      responses:
        '200':
          description: How many there were
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErasedMemories'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/memories/{id}:
    get:
      tags:
      - memories
      summary: Read a memory
      operationId: get_memory
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The memory
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Memory'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    delete:
      tags:
      - memories
      summary: Erase a memory
      operationId: erase_memory
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '204':
          description: It is gone
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
    patch:
      tags:
      - memories
      summary: Edit a memory
      description: A field that is left out stays as it is, so new text alone never clears `untrusted`.
      operationId: update_memory
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/UpdateMemory'
        required: false
      responses:
        '200':
          description: The memory
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Memory'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/oauth/callback:
    get:
      tags:
      - users
      summary: Finish a user's sign-in
      description: The user's browser comes here from the `url` of a `credential` action, and the tasks that wait for it go on.
      operationId: finish_sign_in
      parameters:
      - name: state
        in: query
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: code
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: error
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: iss
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page for the user
          content:
            text/html:
              schema:
                type: string
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The link has been used or has expired
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
  /v1/reload:
    post:
      tags:
      - operations
      summary: Read the config again
      description: All of it applies or, with a 400 that says why, none of it. It is for the operator alone, and reaches only this node.
      operationId: reload_config
      responses:
        '200':
          description: The config applies
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Reloaded'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/schedules:
    get:
      tags:
      - schedules
      summary: List schedules
      operationId: list_schedules
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id or name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of schedules, by id
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Schedule'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    post:
      tags:
      - schedules
      summary: Create a schedule
      description: Each tick makes one task, with `schedule` and `scheduled_at` in its metadata.
      operationId: create_schedule
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DefineSchedule'
        required: true
      responses:
        '201':
          description: The schedule
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The time, the zone or the task cannot be used
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/schedules/{id}:
    get:
      tags:
      - schedules
      summary: Read a schedule
      operationId: get_schedule
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The schedule
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
    put:
      tags:
      - schedules
      summary: Replace, pause or resume a schedule
      description: A schedule that changes goes on from its first tick after now.
      operationId: replace_schedule
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DefineSchedule'
        required: true
      responses:
        '200':
          description: The schedule
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Schedule'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The time, the zone or the task cannot be used
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
    delete:
      tags:
      - schedules
      summary: Delete a schedule
      description: Its tasks stay, and those that are unfinished go on.
      operationId: delete_schedule
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '204':
          description: It is gone
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/stats:
    get:
      tags:
      - usage
      summary: Count outcomes, tool errors, loops and cost over time
      description: One line for each bucket and agent that has had a task, oldest first.
      operationId: get_stats
      parameters:
      - name: created_after
        in: query
        description: At most 1000 buckets ago. The default is 24 buckets ago.
        required: false
        schema:
          type: string
          format: date-time
      - name: bucket_seconds
        in: query
        description: From 60 to 86400. The default is 3600.
        required: false
        schema:
          type: integer
          format: int64
          maximum: 86400
          minimum: 60
      - name: utc_offset_seconds
        in: query
        description: How far the reader's zone is ahead of UTC, so that buckets begin with its hours and days.
        required: false
        schema:
          type: integer
          format: int64
          maximum: 86400
          minimum: -86400
      - name: agent
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The lines, in one page
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_StatsLine'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The period has too many buckets
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/tasks:
    get:
      tags:
      - tasks
      summary: List tasks
      description: Newest first. `metadata.NAME=VALUE` keeps the tasks with that label.
      operationId: list_tasks
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: agent
        in: query
        description: The name of an agent or a workflow.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: thread_id
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: parent_id
        in: query
        description: Lists the tasks that this one started, which are otherwise left out.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: children
        in: query
        description: Lists the tasks that another started too.
        required: false
        schema:
          type: boolean
      - name: status
        in: query
        description: One status, or several with commas between.
        required: false
        schema:
          type: string
          pattern: ^[ ,]*((queued|running|waiting|completed|failed|cancelled) *(,[ ,]*|$))*$
      - name: created_after
        in: query
        description: Inclusive.
        required: false
        schema:
          type: string
          format: date-time
      - name: created_before
        in: query
        description: Exclusive.
        required: false
        schema:
          type: string
          format: date-time
      - name: user
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: agent_version
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: batch
        in: query
        description: The id of a batch.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: feedback
        in: query
        required: false
        schema:
          type: string
          enum:
          - good
          - bad
      - name: q
        in: query
        description: Words that its input, messages and answer have between them, in up to 200 characters.
        required: false
        schema:
          type: string
          minLength: 1
          maxLength: 200
          pattern: ^[^\x00]*$
      - name: tool
        in: query
        description: A tool that it called. This and `diagnosis` find only tasks that have ended.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: diagnosis
        in: query
        description: The code of a problem in its trace's diagnosis.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: metadata
        in: query
        style: deepObject
        explode: true
        schema:
          type: object
          propertyNames:
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
            minLength: 1
            maxLength: 64
          additionalProperties:
            type: string
            pattern: ^[^\x00]*$
            maxLength: 512
          maxProperties: 32
        description: Keeps what has these labels. `metadata[NAME]` and `metadata.NAME` mean the same.
      responses:
        '200':
          description: A page of tasks
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Task'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: '`q` has no word'
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
      - user: []
    post:
      tags:
      - tasks
      summary: Start a task
      description: The task is durable before the reply begins, and a disconnect never cancels it.
      operationId: create_task
      parameters:
      - name: include
        in: query
        description: With `stream`, `thinking` adds the model's reasoning to `model.completed`.
        required: false
        schema:
          type: string
          enum:
          - thinking
      - name: Idempotency-Key
        in: header
        description: A repeat returns the first task
        required: false
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateTask'
        required: true
      responses:
        '200':
          description: With `wait`, the task; with `stream`, its events
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Task'
            text/event-stream:
              schema:
                anyOf:
                - $ref: '#/components/schemas/ServerSentEvent'
                - type: string
        '202':
          description: The task, accepted
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Task'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The input, schema, zone, budget or webhook does not suit the agent or the other fields
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
      - user: []
  /v1/tasks/cancel:
    post:
      tags:
      - tasks
      summary: Cancel every task that matches
      operationId: cancel_tasks
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CancelFilter'
        required: true
      responses:
        '202':
          description: The tasks, which may not have stopped yet
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CancelResult'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: No filter is named
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/tasks/{id}:
    get:
      tags:
      - tasks
      summary: Read a task
      operationId: get_task
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The task
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Task'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
      - user: []
    delete:
      tags:
      - tasks
      summary: Erase a task
      description: Its events, files and the tasks that it started go, and its usage no longer counts under its user. 409 until it has ended.
      operationId: erase_task
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '204':
          description: It is gone
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/tasks/{id}/actions:
    post:
      tags:
      - actions
      summary: Decide several actions
      description: All are decided or none is, so if one is no longer open the answer is 409.
      operationId: decide_actions
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DecideActions'
        required: true
      responses:
        '200':
          description: The task, with the decisions durable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Task'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - approve
      - key:
        - run
      - user: []
  /v1/tasks/{id}/actions/{action_id}:
    post:
      tags:
      - actions
      summary: Decide an action
      description: |-
        The first decision wins, and later ones get 409. The scope `run` is enough for a client tool, a question or a
        credential, and an end user may decide the last two.
        A child's action can be decided through any of its ancestors.
      operationId: decide_action
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: action_id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DecideAction'
        required: true
      responses:
        '200':
          description: The task, with the decision durable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Task'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - approve
      - key:
        - run
      - user: []
  /v1/tasks/{id}/cancel:
    post:
      tags:
      - tasks
      summary: Cancel a task
      description: Nothing new starts, and a write that is under way finishes first. An ended task stays as it is.
      operationId: cancel_task
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '202':
          description: The task, which may not have stopped yet
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Task'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
      - user: []
  /v1/tasks/{id}/case:
    post:
      tags:
      - debugging
      summary: Write a task as a test case
      description: As `dalsegno eval add` does, but nothing is stored. 409 if a good task would fail its case, or a bad one pass it.
      operationId: draft_case
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/DraftCase'
        required: false
      responses:
        '200':
          description: The case
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CaseDraft'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: There is no verdict, and the task has no feedback
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/tasks/{id}/events:
    get:
      tags:
      - tasks
      summary: Stream a task's events
      description: The stream closes after the last event of an ended task.
      operationId: stream_events
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: after
        in: query
        description: Start after this event. `Last-Event-ID` wins over it, as it is what a reconnecting browser adds.
        required: false
        schema:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
      - name: include
        in: query
        description: '`thinking` adds the model''s reasoning to `model.completed`.'
        required: false
        schema:
          type: string
          enum:
          - thinking
      - name: Last-Event-ID
        in: header
        required: false
        schema:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
      responses:
        '200':
          description: The events
          content:
            text/event-stream:
              schema:
                anyOf:
                - $ref: '#/components/schemas/ServerSentEvent'
                - type: string
        '204':
          description: The task has ended and there is nothing more
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The task has no such event yet
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
      - token: []
      - user: []
  /v1/tasks/{id}/export:
    get:
      tags:
      - debugging
      summary: Export a task
      description: One self-contained file, which `dalsegno replay` takes.
      operationId: export_task
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: redact
        in: query
        description: '`email`, `number`, `user` or a regular expression to mask'
        required: false
        schema:
          type: array
          items:
            type: string
            minLength: 1
            pattern: ^[^\x00]*$
      responses:
        '200':
          description: The export
          content:
            application/json:
              schema:
                type: object
                additionalProperties: true
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: A pattern is no regular expression
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/tasks/{id}/feedback:
    post:
      tags:
      - tasks
      summary: Rate a task's answer
      description: It replaces what the backend, or the end user, said of it before. 409 until the task has ended.
      operationId: give_feedback
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/GiveFeedback'
        required: true
      responses:
        '200':
          description: The feedback
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Feedback'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
      - user: []
  /v1/tasks/{id}/files:
    get:
      tags:
      - files
      summary: List a task's files
      description: Those attached to it and those that it wrote, by name. Any of them can be attached to another task.
      operationId: list_files
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id or name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of files
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_File'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/tasks/{id}/files/{name}:
    get:
      tags:
      - files
      summary: Download a task's file
      operationId: download_file
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: name
        in: path
        description: A slash in it may be left as it is
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: Its bytes
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/tasks/{id}/fork:
    post:
      tags:
      - debugging
      summary: Fork a task
      description: The new task has a copy of the steps so far, belongs to no thread, and asks before every write.
      operationId: fork_task
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: Idempotency-Key
        in: header
        description: A repeat returns the first fork
        required: false
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ForkRequest'
        required: true
      responses:
        '202':
          description: The new task
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Task'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
        '400':
          description: The task has no such step, or cannot go on as asked
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
        - read
  /v1/tasks/{id}/messages:
    post:
      tags:
      - tasks
      summary: Steer a task
      description: Its next model call sees the message, and it does not answer without having seen it. 409 once it has ended.
      operationId: add_message
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: Idempotency-Key
        in: header
        description: A repeat adds nothing
        required: false
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AddMessage'
        required: true
      responses:
        '202':
          description: The task, with the message durable
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Task'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
      - user: []
  /v1/tasks/{id}/replay:
    post:
      tags:
      - debugging
      summary: Replay a task
      description: No model and no tool is called.
      operationId: replay_task
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ReplayRequest'
        required: false
      responses:
        '200':
          description: Whether it goes the same way
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Replay'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/tasks/{id}/results/{fingerprint}:
    get:
      tags:
      - files
      summary: Download a whole result
      description: For a result that was shortened before the model saw it.
      operationId: download_result
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: fingerprint
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: Its text, or its JSON
          content:
            application/octet-stream:
              schema:
                type: string
                format: binary
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/tasks/{id}/retry:
    post:
      tags:
      - tasks
      summary: Retry a task that failed
      description: |-
        It goes on from where it stopped, under the same id, and repeats no call that has had its result. Its events go on
        with `task.retried`. 409 if it has not failed or cannot go on.
      operationId: retry_task
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '202':
          description: The task, queued again
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Task'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
  /v1/tasks/{id}/steps/{step}/request:
    get:
      tags:
      - debugging
      summary: Read the request that a step sent to its model
      description: 'Byte for byte: it is rebuilt from the journal and checked against the hash that was stored when it was sent.'
      operationId: get_step_request
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: step
        in: path
        description: From 1
        required: true
        schema:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
      responses:
        '200':
          description: The body, in the provider's format
          content:
            application/json:
              schema:
                type: object
                additionalProperties: true
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/tasks/{id}/tokens:
    post:
      tags:
      - tasks
      summary: Make a task token
      description: It reads this task's events and nothing else, without tool payloads or thinking.
      operationId: create_token
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateToken'
        required: false
      responses:
        '201':
          description: The token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewToken'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/tasks/{id}/trace:
    get:
      tags:
      - tasks
      summary: Read a task's trace
      operationId: get_trace
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: Every step so far
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Trace'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/threads:
    get:
      tags:
      - threads
      summary: List threads
      description: The most recently used first.
      operationId: list_threads
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: user
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of threads
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_ThreadSummary'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
      - user: []
  /v1/threads/{id}:
    get:
      tags:
      - threads
      summary: Read a thread
      operationId: get_thread
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: The thread
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ThreadDetail'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
      - user: []
    delete:
      tags:
      - threads
      summary: Erase a thread
      description: With all its tasks. 409 until they have ended.
      operationId: erase_thread
      parameters:
      - name: id
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '204':
          description: It is gone
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/tools:
    get:
      tags:
      - agents
      summary: List the tools that this tenant's agents may name
      operationId: list_tools
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id or name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of tools, by name
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Tool'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/usage:
    get:
      tags:
      - usage
      summary: Add up tokens and cost
      operationId: get_usage
      parameters:
      - name: group_by
        in: query
        description: Any of `day`, `agent`, `model` and `user`, with commas between. The default is all four; empty gives one total.
        required: false
        schema:
          type: string
          pattern: ^[ ,]*((day|agent|model|user) *(,[ ,]*|$))*$
      - name: from
        in: query
        description: The first day, in UTC.
        required: false
        schema:
          type: string
          format: date
      - name: to
        in: query
        description: The last day.
        required: false
        schema:
          type: string
          format: date
      - name: agent
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: model
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: user
        in: query
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^\+?0*[0-9]{1,9}$
      responses:
        '200':
          description: A page of totals
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_UsageLine'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
  /v1/users/{user}:
    delete:
      tags:
      - users
      summary: Erase a user
      description: |-
        Their tasks, batches, threads, forks, memories, files, secrets, tokens and schedules go, and their usage counts under no user.
        409 while one of their tasks is unfinished. It is safe to repeat.
      operationId: erase_user
      parameters:
      - name: user
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      - name: cancel
        in: query
        description: Cancels the user's unfinished tasks first, and waits up to a minute for them to end.
        required: false
        schema:
          type: boolean
      responses:
        '204':
          description: Nothing of theirs is left
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - admin
  /v1/users/{user}/secrets:
    get:
      tags:
      - users
      summary: List a user's secrets
      operationId: list_secrets
      parameters:
      - name: user
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      responses:
        '200':
          description: Their names
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Secret'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
      - user: []
  /v1/users/{user}/secrets/{name}:
    put:
      tags:
      - users
      summary: Give a user a secret
      description: It replaces one of that name, and the tasks that wait for it go on.
      operationId: put_secret
      parameters:
      - name: user
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,63}$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PutSecret'
        required: true
      responses:
        '204':
          description: It is stored
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
      - user: []
    delete:
      tags:
      - users
      summary: Delete a user's secret
      operationId: delete_secret
      parameters:
      - name: user
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      - name: name
        in: path
        required: true
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '204':
          description: It is gone
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
      - user: []
  /v1/users/{user}/tokens:
    post:
      tags:
      - users
      summary: Make a user token
      description: With it a browser chats with these agents as this user, and reaches nothing else. Revoking the key voids it.
      operationId: create_user_token
      parameters:
      - name: user
        in: path
        required: true
        schema:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/CreateUserToken'
        required: true
      responses:
        '201':
          description: The token
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewUserToken'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - run
        - read
  /v1/workflows:
    get:
      tags:
      - agents
      summary: List workflows
      operationId: list_workflows
      parameters:
      - name: limit
        in: query
        description: From 1 to 1000. The default is 20.
        required: false
        schema:
          type: integer
          maximum: 1000
          minimum: 1
      - name: after
        in: query
        description: The id or name that the previous page ended with.
        required: false
        schema:
          type: string
          pattern: ^[^\x00]*$
      responses:
        '200':
          description: A page of workflows, by name
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Page_Workflow'
        default:
          description: A coded error
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ErrorBody'
      security:
      - key:
        - read
components:
  schemas:
    Action:
      allOf:
      - $ref: '#/components/schemas/ActionDetails'
      - type: object
        required:
        - id
        - type
        - call_id
        - tool
        - arguments
        - reason
        - expires_at
        properties:
          id:
            type: string
          type:
            $ref: '#/components/schemas/ActionType'
          call_id:
            type: string
          tool:
            type: string
          arguments:
            type: object
            additionalProperties: true
          reason:
            type: string
          expires_at:
            $ref: '#/components/schemas/Time'
          child_id:
            type:
            - string
            - 'null'
            description: The task that asks, if that is a child or a later descendant of this one.
          parent_call_id:
            type:
            - string
            - 'null'
            description: The script that made the call, if one did.
    ActionDetails:
      type: object
      description: What only some types of action have.
      properties:
        origins:
          type: object
          description: For an approval or a doubtful write, where each argument stands. If its parts differ, each is here by its path too.
          additionalProperties:
            $ref: '#/components/schemas/Origin'
          propertyNames:
            type: string
        origin_calls:
          type: object
          description: For those that stand in a result, the call that brought it.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        question:
          type:
          - string
          - 'null'
          description: For the user.
        options:
          type: array
          items:
            type: string
          description: Answers to offer. Any other text is an answer too.
        schema:
          type:
          - object
          - 'null'
          description: The JSON Schema that the answer must match. Without one, the answer is text.
          additionalProperties: true
        secret:
          type:
          - string
          - 'null'
          description: The name of the secret that is needed.
        url:
          type:
          - string
          - 'null'
          description: Where the user signs in, if OAuth gives that secret. Show it to that user alone.
        under_way:
          type: boolean
          description: Set if the call has reached its tool and waits there, so that it may have had an effect.
    ActionRequiredEvent:
      type: object
      required:
      - action
      - type
      - seq
      - at
      - task_id
      properties:
        action:
          $ref: '#/components/schemas/Action'
        type:
          type: string
          enum:
          - action.required
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ActionResolvedEvent:
      type: object
      required:
      - action_id
      - decision
      - type
      - seq
      - at
      - task_id
      properties:
        action_id:
          type: string
        decision:
          $ref: '#/components/schemas/Decision'
        arguments: {}
        result: {}
        reason:
          type:
          - string
          - 'null'
        decided_by:
          type:
          - string
          - 'null'
          description: The id of the key that decided.
        decided_by_name:
          type:
          - string
          - 'null'
          description: The person who decided, or else the name of that key.
        type:
          type: string
          enum:
          - action.resolved
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ActionType:
      anyOf:
      - type: string
        enum:
        - approval
        - client_tool
        - in_doubt
        - question
        - credential
      - type: string
    AddDocument:
      type: object
      properties:
        name:
          type:
          - string
          - 'null'
          description: A document of the same name is replaced. The default is the file's name.
          minLength: 1
          maxLength: 512
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        text:
          type:
          - string
          - 'null'
          description: Markdown, HTML or plain text. Give this or `file`.
        file:
          type:
          - string
          - 'null'
          description: The id of an upload.
          minLength: 1
          maxLength: 64
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        delete_file:
          type: boolean
          description: Whether the upload is deleted now. Otherwise it goes with the document, or after a day.
        readers:
          type:
          - array
          - 'null'
          items:
            type: string
            pattern: ^(user|group):[^\x00-\x1f\x7f-\x9f]{1,256}$
          description: |-
            `user:NAME` and `group:NAME`, or `null` for all. If it is left out, a new document is for all, and one that is
            replaced keeps its readers.
          maxItems: 1000
        metadata:
          type:
          - object
          - 'null'
          description: Labels that a search can filter by. If it is left out, a document that is replaced keeps them.
          additionalProperties:
            maxLength: 512
            pattern: ^[^\x00]*$
          propertyNames:
            type: string
            minLength: 1
            maxLength: 64
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
          maxProperties: 32
      additionalProperties: false
      not:
        not:
          oneOf:
          - required:
            - text
            properties:
              text:
                not:
                  type: 'null'
          - required:
            - file
            properties:
              file:
                not:
                  type: 'null'
    AddMessage:
      type: object
      required:
      - input
      properties:
        input:
          $ref: '#/components/schemas/Input'
          not:
            not:
              anyOf:
              - type: string
                pattern: '[^\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]'
              - type: array
                items:
                  $ref: '#/components/schemas/Part'
                  maxProperties: 2
                  properties:
                    url:
                      pattern: ^(https://|data:image/[^,]*;base64,)
                contains:
                  properties:
                    text:
                      pattern: '[^\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]'
        untrusted:
          type: boolean
          description: Says that the input holds outside text.
      additionalProperties: false
    Advice:
      anyOf:
      - type: string
        enum:
        - retry
        - change_arguments
        - give_up
      - type: string
      description: What the model should try after a call went wrong.
    Agent:
      allOf:
      - $ref: '#/components/schemas/AgentConfig'
      - type: object
        required:
        - name
        - source
        properties:
          name:
            type: string
          version:
            type:
            - string
            - 'null'
            description: What a task started now gets as `agent_version`. `null` if the agent cannot run.
          problem:
            type:
            - string
            - 'null'
            description: 'Why it cannot: the operator has taken away something that it names.'
          source:
            $ref: '#/components/schemas/Source'
    AgentConfig:
      type: object
      required:
      - model
      properties:
        model:
          type: string
        fallback_models:
          type: array
          items:
            type: string
          description: Tried in order when `model` fails.
        routine_model:
          type:
          - string
          - 'null'
          description: A cheaper model, for steps after one in which all went well.
        description:
          type: string
          description: One line for people. The model does not see it.
        instructions:
          type: string
        tools:
          type: array
          items:
            type: string
          description: The allow-list.
        pinned_tools:
          type:
          - array
          - 'null'
          items:
            type: string
          description: |-
            Those of `tools` that the model is always shown, if it must find the others with `find_tools`. The default is
            those that `tools` names one by one.
        code_mode:
          type: boolean
          description: Whether the model calls its tools from scripts, and sees only what those return.
        knowledge:
          type: array
          items:
            type: string
          description: The knowledge bases that it may search.
        knowledge_filters:
          type: object
          description: The labels of documents by which the model may narrow a search, each with what it is told of that label.
          additionalProperties:
            type: string
          propertyNames:
            type: string
        client_tools:
          type: boolean
          description: Whether a request in another protocol may bring functions, which its caller then runs.
        max_steps:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        loop_threshold:
          type: integer
          format: int64
          description: The loop guard steps in once it has had cause to this many times.
          minimum: 0
          maximum: 4294967295
        check_replies:
          type: boolean
          description: Whether a reply with a mistake that is cheap to see is taken back, once for each kind.
        time_zone:
          type:
          - string
          - 'null'
          description: The IANA zone in which the model is told the date, unless a task names one. The default is the machine's.
        link_hosts:
          type: array
          items:
            type: string
          description: Hosts, such as `help.example.com` or `*.example.com`, to which a tainted answer may compose links.
        max_result_chars:
          type: integer
          description: Longer results are shortened before the model sees them.
          minimum: 0
        summarise_results:
          type: boolean
          description: Whether a model summarises text that is too long, in place of keeping its head and tail.
        action_timeout_seconds:
          type: integer
          format: int64
          description: How long an action waits for a decision.
          minimum: 0
        budget:
          $ref: '#/components/schemas/Budget'
          description: For each task.
        context:
          $ref: '#/components/schemas/ContextPolicy'
        memory:
          type: boolean
          description: Whether a task that names a user starts with some of that user's memories.
        recall_count:
          type: integer
          description: How many memories at most, and how many tokens of them.
          minimum: 0
        recall_tokens:
          type: integer
          format: int64
          minimum: 0
        extract_memories:
          type: boolean
          description: Whether a model takes notes on the user after each completed task.
        review:
          oneOf:
          - $ref: '#/components/schemas/ReviewConfig'
            description: Checks of a sample of its answers, which are recorded as feedback.
          - type: 'null'
    AgentModel:
      type: object
      required:
      - name
      - api
      - model
      properties:
        name:
          type: string
          description: What an agent gives as its `model`.
        api:
          type: string
          description: As in the config, such as `anthropic`, `local` or `scripted`.
        model:
          type: string
          description: The provider's name for it.
    AgentTools:
      allOf:
      - $ref: '#/components/schemas/Page_Tool'
      - type: object
        properties:
          warning:
            type:
            - string
            - 'null'
            description: Why the search went by keywords alone.
    AgentVersion:
      type: object
      required:
      - version
      - first_used_at
      - model
      - tools
      - system_prompt
      - max_steps
      properties:
        version:
          type: string
        first_used_at:
          $ref: '#/components/schemas/Time'
          description: When it was made through the API, or else when it was first used.
        model:
          type: string
        tools:
          type: array
          items:
            type: string
        system_prompt:
          type: string
        max_steps:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
    ApiError:
      type: object
      required:
      - code
      - message
      properties:
        code:
          type: string
          description: Stable, for programs.
        message:
          type: string
          description: For people. It may change.
        details: {}
    Approval:
      anyOf:
      - type: string
        enum:
        - never
        - if_tainted
        - always
      - type: string
      description: When a call needs a person's consent, from lax to strict.
    AuditAction:
      anyOf:
      - type: string
        enum:
        - key_created
        - key_revoked
        - agent_created
        - agent_replaced
        - agent_deleted
        - agent_drafted
        - agent_rolled_back
        - rollout_set
        - rollout_promoted
        - rollout_rolled_back
        - base_set
        - base_deleted
        - document_added
        - document_changed
        - document_deleted
        - config_reloaded
        - actions_decided
        - task_erased
        - batch_erased
        - thread_erased
        - user_erased
      - type: string
    AuditEntry:
      type: object
      required:
      - id
      - at
      - action
      - subject
      - details
      - confirmed
      properties:
        id:
          type: string
        at:
          $ref: '#/components/schemas/Time'
        action:
          $ref: '#/components/schemas/AuditAction'
        subject:
          type: string
          description: The id or name of what was changed. For a user or a thread it is a hash, since the name has been erased.
        key_id:
          type:
          - string
          - 'null'
          description: The key that did it, `admin` or `local` for the operator, and `null` for the server itself or a signal.
        key_name:
          type:
          - string
          - 'null'
        details:
          type: object
          additionalProperties: true
        confirmed:
          type: boolean
          description: '`false` while the change is under way, and for good if the server stopped before it knew the outcome.'
    Backtest:
      type: object
      required:
      - replayed
      - changed_requests
      - skipped
      - data
      - has_more
      properties:
        replayed:
          type: integer
          minimum: 0
        changed_requests:
          type: integer
          description: Tasks in which the model would be sent something else, which only a live run can judge.
          minimum: 0
        skipped:
          type: integer
          description: |-
            Dry runs, tasks that brought functions of their own, tasks whose agent is gone, and a workflow's tasks
            against an agent or the reverse.
          minimum: 0
        data:
          type: array
          items:
            $ref: '#/components/schemas/BacktestChange'
          description: The tasks in which the loop would decide otherwise.
        has_more:
          type: boolean
        last_id:
          type:
          - string
          - 'null'
          description: To pass as `after`.
    BacktestChange:
      type: object
      required:
      - task_id
      - outcome
      - divergence
      properties:
        task_id:
          type: string
        outcome:
          $ref: '#/components/schemas/BacktestOutcome'
        divergence:
          $ref: '#/components/schemas/Divergence'
    BacktestOutcome:
      anyOf:
      - type: string
        enum:
        - stopped
        - altered
      - type: string
    BacktestRequest:
      type: object
      description: The filters are those for listing tasks, but for `thread_id` and `parent_id`.
      properties:
        agent:
          type:
          - string
          - 'null'
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        status:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/TaskStatus'
            enum:
            - queued
            - running
            - waiting
            - completed
            - failed
            - cancelled
        created_after:
          oneOf:
          - $ref: '#/components/schemas/Time'
          - type: 'null'
        created_before:
          oneOf:
          - $ref: '#/components/schemas/Time'
          - type: 'null'
        metadata:
          type: object
          additionalProperties:
            maxLength: 512
            pattern: ^[^\x00]*$
          propertyNames:
            type: string
            minLength: 1
            maxLength: 64
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
          maxProperties: 32
          description: The default is `{}`.
        against:
          type:
          - string
          - 'null'
          description: The agent to replay them all under. The default is each one's own agent, as it is now.
        as_recorded:
          type: boolean
          description: Replay each under the version that it ran with. The default is `false`.
        limit:
          type:
          - integer
          - 'null'
          description: How many tasks to replay, from 1 to 1000. The default is 1000.
          maximum: 1000
          minimum: 1
        after:
          type:
          - string
          - 'null'
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      additionalProperties: false
    Batch:
      type: object
      required:
      - id
      - agent
      - agent_version
      - status
      - counts
      - usage
      - budget
      - concurrency
      - columns
      - notes
      - metadata
      - created_at
      - updated_at
      properties:
        id:
          type: string
        agent:
          type: string
          description: For a workflow, its name.
        agent_version:
          type: string
          description: The one that was current when the batch was made. Each row runs with the one that is current when it starts.
        status:
          $ref: '#/components/schemas/BatchStatus'
        pause_reason:
          oneOf:
          - $ref: '#/components/schemas/Failure'
            description: Why it has paused by itself.
          - type: 'null'
        counts:
          $ref: '#/components/schemas/BatchCounts'
        usage:
          $ref: '#/components/schemas/BatchAmounts'
          description: Of the rows that have ended.
        estimate:
          oneOf:
          - $ref: '#/components/schemas/BatchEstimate'
            description: For the other rows, once some have ended.
          - type: 'null'
        budget:
          $ref: '#/components/schemas/Budget'
        sample:
          type:
          - integer
          - 'null'
          format: int64
          minimum: 0
        concurrency:
          type: integer
          format: int64
          minimum: 0
        columns:
          type: array
          items:
            type: string
          description: Those of its file.
        notes:
          type: array
          items:
            type: string
          description: What of its file was left out, or is in doubt.
        user:
          type:
          - string
          - 'null'
        metadata:
          type: object
          additionalProperties: {}
          propertyNames:
            type: string
        webhook:
          type:
          - string
          - 'null'
        created_at:
          $ref: '#/components/schemas/Time'
        updated_at:
          $ref: '#/components/schemas/Time'
    BatchAmounts:
      type: object
      required:
      - tokens
      properties:
        tokens:
          type: integer
          format: int64
          minimum: 0
        cost_micros:
          type:
          - integer
          - 'null'
          format: int64
          description: '`null` if a model has no price.'
          minimum: 0
    BatchCounts:
      type: object
      required:
      - total
      - queued
      - running
      - waiting
      - completed
      - failed
      - cancelled
      properties:
        total:
          type: integer
          format: int64
          minimum: 0
        queued:
          type: integer
          format: int64
          minimum: 0
        running:
          type: integer
          format: int64
          minimum: 0
        waiting:
          type: integer
          format: int64
          description: For a person.
          minimum: 0
        completed:
          type: integer
          format: int64
          minimum: 0
        failed:
          type: integer
          format: int64
          minimum: 0
        cancelled:
          type: integer
          format: int64
          minimum: 0
    BatchEstimate:
      allOf:
      - $ref: '#/components/schemas/BatchAmounts'
      - type: object
        required:
        - seconds
        properties:
          seconds:
            type: integer
            format: int64
            minimum: 0
    BatchItem:
      type: object
      required:
      - input
      properties:
        input:
          $ref: '#/components/schemas/Input'
      additionalProperties: false
    BatchPreview:
      type: object
      required:
      - columns
      - notes
      - total
      - rows
      properties:
        columns:
          type: array
          items:
            type: string
        notes:
          type: array
          items:
            type: string
          description: Which rows of the file are left out, such as a title or a total.
        total:
          type: integer
          minimum: 0
        rows:
          type: array
          items:
            $ref: '#/components/schemas/PreviewedRow'
          description: The first five.
    BatchStatus:
      anyOf:
      - type: string
        enum:
        - running
        - paused
        - completed
        - cancelled
      - type: string
    Budget:
      type: object
      properties:
        tokens:
          type:
          - integer
          - 'null'
          format: int64
          description: Input and output together, over all steps.
          minimum: 0
        cost:
          type:
          - number
          - 'null'
          format: double
          description: In the currency of the models' prices.
        seconds:
          type:
          - number
          - 'null'
          format: double
          description: Running time. Waiting for a worker, a model's limits or a person does not count.
    Call:
      type: object
      description: One use of a tool that a model asked for.
      required:
      - id
      - model_call_id
      - name
      - arguments
      properties:
        id:
          type: string
          description: No other call ever has it. The tool gets it as its `Idempotency-Key`.
        model_call_id:
          type: string
          description: The id under which the model knows the call. Unique in its context and never empty.
        name:
          type: string
        arguments:
          type: object
          description: Always an object, so that the history stays well formed; empty if the text was unreadable.
          additionalProperties: true
        raw_arguments:
          type:
          - string
          - 'null'
          description: What the model wrote, if it had to be repaired or refused.
        repairs:
          type: array
          items:
            $ref: '#/components/schemas/Repair'
        problem:
          type:
          - string
          - 'null'
          description: Why the arguments were refused.
    CallResult:
      allOf:
      - $ref: '#/components/schemas/Envelope'
      - type: object
        required:
        - call_id
        - tool
        - duration_ms
        properties:
          call_id:
            type: string
          tool:
            type: string
          duration_ms:
            type: integer
            format: int64
            minimum: 0
          child_id:
            type:
            - string
            - 'null'
            description: The task that carried it out, if a sub-agent did.
    CancelFilter:
      type: object
      description: The filters for listing, but for `parent_id`. At least one is needed, so that an empty body cancels nothing.
      properties:
        agent:
          type:
          - string
          - 'null'
          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,63}$
        thread_id:
          type:
          - string
          - 'null'
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        status:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/TaskStatus'
            enum:
            - queued
            - running
            - waiting
          minItems: 1
        created_after:
          oneOf:
          - $ref: '#/components/schemas/Time'
          - type: 'null'
        created_before:
          oneOf:
          - $ref: '#/components/schemas/Time'
          - type: 'null'
        metadata:
          type: object
          additionalProperties:
            maxLength: 512
            pattern: ^[^\x00]*$
          propertyNames:
            type: string
            minLength: 1
            maxLength: 64
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
          maxProperties: 32
          description: The default is `{}`.
      additionalProperties: false
    CancelResult:
      type: object
      required:
      - cancelled
      properties:
        cancelled:
          type: integer
          description: How many tasks were asked to stop.
          minimum: 0
    CaseDraft:
      type: object
      required:
      - text
      - files
      properties:
        text:
          type: string
          description: TOML, which is a suite by itself and can be appended to another.
        files:
          type: array
          items:
            type: string
          description: Where the case expects the task's attachments, from the suite's folder.
    CaseExpectations:
      type: object
      description: What the user says is right.
      properties:
        contains:
          type: array
          items:
            type: string
          description: Text that the answer must hold; may be given several times The default is `[]`.
        calls:
          type: array
          items:
            type: string
          description: A tool that must be called; several must be called in that order The default is `[]`.
        forbid:
          type: array
          items:
            type: string
          description: A tool that must not be called; may be given several times The default is `[]`.
        rubric:
          type:
          - string
          - 'null'
          description: What a judge should ask of the answer
      additionalProperties: false
    ChildCancelRequestedEvent:
      type: object
      required:
      - child_id
      - type
      - seq
      - at
      - task_id
      properties:
        child_id:
          type: string
        type:
          type: string
          enum:
          - child.cancel_requested
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ChildEnded:
      allOf:
      - $ref: '#/components/schemas/TaskEnded'
      - type: object
        required:
        - call_id
        - child_id
        - status
        - usage
        - running_ms
        properties:
          call_id:
            type: string
          child_id:
            type: string
          status:
            $ref: '#/components/schemas/TaskStatus'
          usage:
            $ref: '#/components/schemas/StepUsage'
            description: With that of its own children.
          running_ms:
            type: integer
            format: int64
            minimum: 0
          unknown_calls:
            type: array
            items:
              $ref: '#/components/schemas/UnknownCall'
          untrusted:
            type: boolean
    ChildEndedEvent:
      type: object
      required:
      - stop_reason
      - call_id
      - child_id
      - status
      - usage
      - running_ms
      - type
      - seq
      - at
      - task_id
      properties:
        stop_reason:
          $ref: '#/components/schemas/StopReason'
        output: {}
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        partial_results:
          type: array
          items:
            $ref: '#/components/schemas/PartialResult'
          description: The last successful calls of a task that failed, so that its work is not lost.
        citations:
          type: array
          items:
            $ref: '#/components/schemas/Citation'
        dropped_citations:
          type: array
          items:
            type: string
          description: The marks that the model made up.
        call_id:
          type: string
        child_id:
          type: string
        status:
          $ref: '#/components/schemas/TaskStatus'
        usage:
          $ref: '#/components/schemas/StepUsage'
          description: With that of its own children.
        running_ms:
          type: integer
          format: int64
          minimum: 0
        unknown_calls:
          type: array
          items:
            $ref: '#/components/schemas/UnknownCall'
        untrusted:
          type: boolean
        type:
          type: string
          enum:
          - child.ended
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    Citation:
      type: object
      required:
      - ref
      - document_id
      - name
      - quote
      properties:
        ref:
          type: integer
          format: int64
          description: The number by which the answer names the passage, as in `[2]`.
          minimum: 0
          maximum: 4294967295
        document_id:
          type: string
        name:
          type: string
        page:
          type:
          - integer
          - 'null'
          format: int64
          description: For a PDF or slides.
          minimum: 0
          maximum: 4294967295
        quote:
          type: string
          description: It stands in the passage word for word.
    ClientFunction:
      type: object
      required:
      - name
      properties:
        name:
          type: string
        description:
          type:
          - string
          - 'null'
        parameters:
          type:
          - object
          - 'null'
          additionalProperties: true
    CompactionTrigger:
      anyOf:
      - type: string
        enum:
        - tokens
        - messages
        - overflow
      - type: string
    ContextCompacted:
      allOf:
      - $ref: '#/components/schemas/Digest'
      - type: object
        required:
        - step
        - trigger
        - dropped_messages
        - kept_messages
        - first_turn
        - notice
        - tainted
        properties:
          step:
            type: integer
            format: int64
            minimum: 0
            maximum: 4294967295
          trigger:
            $ref: '#/components/schemas/CompactionTrigger'
          dropped_messages:
            type: integer
            minimum: 0
          kept_messages:
            type: integer
            description: The latest ones, which stay as they were. So does the goal.
            minimum: 0
          first_turn:
            type: integer
            format: int64
            description: The oldest task of the thread that any of those belongs to.
            minimum: 0
            maximum: 4294967295
          notice:
            type: string
            description: What the model is shown in place of the dropped messages.
          tainted:
            type: boolean
          summariser:
            oneOf:
            - $ref: '#/components/schemas/SummaryCall'
            - type: 'null'
    ContextCompactedEvent:
      type: object
      required:
      - step
      - trigger
      - dropped_messages
      - kept_messages
      - first_turn
      - notice
      - tainted
      - type
      - seq
      - at
      - task_id
      properties:
        summary:
          type:
          - string
          - 'null'
        pinned:
          type: array
          items:
            type: string
          description: Calls with their results, oldest first.
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        trigger:
          $ref: '#/components/schemas/CompactionTrigger'
        dropped_messages:
          type: integer
          minimum: 0
        kept_messages:
          type: integer
          description: The latest ones, which stay as they were. So does the goal.
          minimum: 0
        first_turn:
          type: integer
          format: int64
          description: The oldest task of the thread that any of those belongs to.
          minimum: 0
          maximum: 4294967295
        notice:
          type: string
          description: What the model is shown in place of the dropped messages.
        tainted:
          type: boolean
        summariser:
          oneOf:
          - $ref: '#/components/schemas/SummaryCall'
          - type: 'null'
        type:
          type: string
          enum:
          - context.compacted
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ContextPolicy:
      type: object
      description: When old messages give way to a summary, and how many stay.
      properties:
        max_tokens:
          type:
          - integer
          - 'null'
          format: int64
          description: Of a request. The model's `context_tokens` applies as well.
          minimum: 0
          maximum: 4294967295
        max_messages:
          type: integer
          minimum: 0
          description: The default is `200`.
        keep_steps:
          type: integer
          description: The latest steps, which stay word for word as far as they fit. The default is `6`.
          minimum: 0
        summarise:
          type: boolean
          description: Whether a model summarises what is dropped. The default is `true`.
    CreateBatch:
      type: object
      properties:
        agent:
          type:
          - string
          - 'null'
          description: Give this or `workflow`.
        workflow:
          type:
          - string
          - 'null'
        items:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/BatchItem'
          description: Give these or `file`.
        file:
          type:
          - string
          - 'null'
          description: 'The id of an upload: a table, or JSON lines.'
          minLength: 1
          maxLength: 64
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        sheet:
          type:
          - string
          - 'null'
          description: For a workbook. The default is the first with a table.
        input:
          description: 'With `file`, the template of each row''s input, such as `Label this: {{ text }}`. The default is the column `input`.'
        output_schema:
          type:
          - object
          - 'null'
          description: Its fields become columns of the results.
          additionalProperties: true
        budget:
          oneOf:
          - $ref: '#/components/schemas/Budget'
            description: '`tokens` and `cost` for all rows together. The batch pauses when it is used.'
            properties:
              tokens:
                minimum: 1
              cost:
                exclusiveMinimum: 0
                maximum: 1000000000.0
              seconds:
                exclusiveMinimum: 0
                maximum: 1000000000.0
            additionalProperties: false
          - type: 'null'
        sample:
          type:
          - integer
          - 'null'
          format: int64
          description: It pauses after this many rows.
          minimum: 0
        concurrency:
          type:
          - integer
          - 'null'
          format: int64
          description: How many rows run at once, from 1 to 1000. The default is 32.
          minimum: 1
          maximum: 1000
        webhook:
          type:
          - string
          - 'null'
          description: It is told when the batch ends, or pauses by itself.
        user:
          type:
          - string
          - 'null'
          description: Each task gets this and the next three.
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        groups:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 256
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
          maxItems: 1000
        metadata:
          type: object
          additionalProperties:
            maxLength: 512
            pattern: ^[^\x00]*$
          propertyNames:
            type: string
            minLength: 1
            maxLength: 64
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
          maxProperties: 32
        untrusted:
          type:
          - boolean
          - 'null'
          description: The default is `true` for a file, whose text is seldom your own.
      additionalProperties: false
      not:
        anyOf:
        - not:
            oneOf:
            - required:
              - agent
              properties:
                agent:
                  not:
                    type: 'null'
            - required:
              - workflow
              properties:
                workflow:
                  not:
                    type: 'null'
        - not:
            oneOf:
            - required:
              - items
              properties:
                items:
                  not:
                    type: 'null'
            - required:
              - file
              properties:
                file:
                  not:
                    type: 'null'
    CreateKey:
      type: object
      properties:
        tenant:
          type:
          - string
          - 'null'
          description: The default is the caller's own.
          pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,63}$
        name:
          type:
          - string
          - 'null'
          description: A note on who holds it.
          minLength: 1
          maxLength: 100
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        scopes:
          type: array
          items:
            $ref: '#/components/schemas/Scope'
            enum:
            - read
            - run
            - approve
            - admin
          description: The default is `read` and `run`.
      additionalProperties: false
    CreateMemory:
      type: object
      required:
      - user
      - text
      properties:
        user:
          type: string
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        text:
          type: string
          description: One statement that stands alone, of up to 2000 characters.
          maxLength: 2000
          pattern: ^[^\x00]*[^\x00\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000][^\x00]*$
        tags:
          type: array
          items:
            type: string
            maxLength: 64
            pattern: ^[^\x00-\x1f\x7f-\x9f]*[^\x00-\x1f\x7f-\x9f\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000][^\x00-\x1f\x7f-\x9f]*$
          description: Up to 8, of up to 64 characters each.
          maxItems: 8
        untrusted:
          type: boolean
          description: Set it if the text comes from outside content.
        replaces:
          type:
          - string
          - 'null'
          description: A memory of this user to remove. An untrusted memory never removes a trusted one.
      additionalProperties: false
    CreateTask:
      type: object
      properties:
        agent:
          type:
          - string
          - 'null'
          description: '`NAME`, or `NAME@VERSION`. Give this or `workflow`.'
        workflow:
          type:
          - string
          - 'null'
        input:
          oneOf:
          - $ref: '#/components/schemas/Input'
            description: An agent needs one. A workflow takes any JSON, and `{}` by default.
          - type: 'null'
        user:
          type:
          - string
          - 'null'
          description: Your own end user. Tools can be told who it is; the model cannot change it.
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        thread_id:
          type:
          - string
          - 'null'
          description: A name of your choosing. Tasks that share one share a conversation, and run one at a time.
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        on_busy:
          $ref: '#/components/schemas/OnBusy'
          enum:
          - enqueue
          - reject
          - interrupt
          - steer
        time_zone:
          type:
          - string
          - 'null'
          description: The IANA zone in which the model is told the date, in place of the agent's.
        history:
          type: array
          items:
            $ref: '#/components/schemas/HistoryMessage'
          description: Earlier turns, if you keep the conversation yourself.
        recorded:
          oneOf:
          - $ref: '#/components/schemas/Rehearsal'
          - type: 'null'
        metadata:
          type: object
          description: Your own labels, by which tasks can be listed and cancelled.
          additionalProperties:
            maxLength: 512
            pattern: ^[^\x00]*$
          propertyNames:
            type: string
            minLength: 1
            maxLength: 64
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
          maxProperties: 32
        files:
          type: array
          items:
            type: string
          description: The ids of uploads. The task gets each under its name.
        untrusted:
          type: boolean
          description: Says that the input holds outside text, such as an email, so that `if_tainted` tools ask.
        budget:
          $ref: '#/components/schemas/Budget'
          description: It can only lower the agent's budget.
          properties:
            tokens:
              minimum: 1
            cost:
              exclusiveMinimum: 0
              maximum: 1000000000.0
            seconds:
              exclusiveMinimum: 0
              maximum: 1000000000.0
          additionalProperties: false
        outage_seconds:
          type:
          - integer
          - 'null'
          format: int64
          description: How long the task waits for a model that is down. The default is 3600, or 60 with `wait` or `stream`.
          maximum: 604800
          minimum: 0
        output_schema:
          type:
          - object
          - 'null'
          description: Makes `output` JSON that matches this schema.
          additionalProperties: true
        webhook:
          type:
          - string
          - 'null'
          description: A webhook from the config, which is told when the task ends or needs an action.
        groups:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 256
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
          description: The groups of `user`, which say what documents the task may read.
          maxItems: 1000
        secrets:
          type: object
          description: By name, for `{{ secrets.NAME }}` in a tool's request. Each has up to 16384 bytes, and no route returns it.
          additionalProperties:
            type: string
            writeOnly: true
          propertyNames:
            type: string
            writeOnly: true
            pattern: ^[A-Za-z_][A-Za-z0-9_-]{0,63}$
        wait:
          type: boolean
          description: Answer once the task ends or waits for an action.
        stream:
          type: boolean
          description: Answer with the task's events.
      additionalProperties: false
      not:
        not:
          oneOf:
          - required:
            - agent
            properties:
              agent:
                not:
                  type: 'null'
          - required:
            - workflow
            properties:
              workflow:
                not:
                  type: 'null'
    CreateToken:
      type: object
      properties:
        expires_in_seconds:
          type:
          - integer
          - 'null'
          format: int64
          description: From 1 to 86400. The default is 900.
          maximum: 86400
          minimum: 1
      additionalProperties: false
    CreateUserToken:
      type: object
      required:
      - agents
      properties:
        agents:
          type: array
          items:
            type: string
          description: The agents and workflows that the user may start.
          maxItems: 64
          minItems: 1
        groups:
          type: array
          items:
            type: string
            minLength: 1
            maxLength: 256
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
          description: The user's groups, which say what documents their tasks may read.
          maxItems: 1000
        expires_in:
          type:
          - integer
          - 'null'
          format: int64
          description: In seconds. The default is 3600.
          maximum: 2592000
          minimum: 1
      additionalProperties: false
    Culprit:
      anyOf:
      - type: string
        enum:
        - model
        - tool_description
        - loop_settings
        - tool
      - type: string
    DecideAction:
      type: object
      required:
      - decision
      properties:
        decision:
          $ref: '#/components/schemas/Decision'
          description: |-
            For an approval, `approve` or `deny`. For a client tool or a question, `result` or `deny`. For a doubtful write,
            `result`, `retry` or `deny`. For a credential, `retry` or `deny`.
          enum:
          - approve
          - deny
          - result
          - retry
          - expired
          - cancelled
        arguments:
          type:
          - object
          - 'null'
          description: With `approve`, arguments to run with instead of the model's.
          additionalProperties: true
        result:
          description: With `result`, the answer to the question, or what the call returned, which may be `null`.
        reason:
          type:
          - string
          - 'null'
          description: With `deny`, the model is told this.
        value:
          type:
          - string
          - 'null'
          description: With `retry` on a credential, the secret. It is kept for this task alone, and no route returns it.
          writeOnly: true
        by:
          type:
          - string
          - 'null'
          description: The person who decided, to be recorded. The default is the key's name.
          minLength: 1
          maxLength: 256
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
      additionalProperties: false
    DecideActions:
      type: object
      required:
      - decisions
      properties:
        decisions:
          type: object
          description: By action id, from 1 to 1000 of them.
          additionalProperties:
            $ref: '#/components/schemas/DecideAction'
          propertyNames:
            type: string
          minProperties: 1
          maxProperties: 1000
      additionalProperties: false
    Decision:
      anyOf:
      - type: string
        enum:
        - approve
        - deny
        - result
        - retry
        - expired
        - cancelled
      - type: string
    DefineAgent:
      allOf:
      - $ref: '#/components/schemas/AgentConfig'
      - type: object
        properties:
          name:
            type:
            - string
            - 'null'
            description: Needed unless it is in the path.
    DefineSchedule:
      allOf:
      - $ref: '#/components/schemas/ScheduleConfig'
      - type: object
        properties:
          id:
            type:
            - string
            - 'null'
            description: A name of your choosing. Without it, one is made up.
      not:
        not:
          oneOf:
          - required:
            - cron
            properties:
              cron:
                not:
                  type: 'null'
          - required:
            - at
            properties:
              at:
                not:
                  type: 'null'
    Delivery:
      type: object
      required:
      - id
      - task_id
      - seq
      - type
      - webhook
      - status
      - attempts
      - created_at
      properties:
        id:
          type: string
          description: Sent as `webhook-id`, the same in every attempt.
        task_id:
          type: string
          description: Or the id of the batch or the rollout that it tells of.
        seq:
          type: integer
          format: int64
          description: The event's.
        type:
          type: string
        webhook:
          type: string
        status:
          $ref: '#/components/schemas/DeliveryStatus'
        attempts:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        next_attempt_at:
          oneOf:
          - $ref: '#/components/schemas/Time'
          - type: 'null'
        last_http_status:
          type:
          - integer
          - 'null'
          format: int64
          description: The HTTP status of the latest attempt, if it got one.
          minimum: 0
          maximum: 4294967295
        last_error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        created_at:
          $ref: '#/components/schemas/Time'
    DeliveryStatus:
      anyOf:
      - type: string
        enum:
        - pending
        - delivered
        - failed
      - type: string
    Delta:
      type: object
      description: Text of a reply that is still arriving.
      required:
      - step
      - attempt
      - text
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        attempt:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        text:
          type: string
        replace:
          type: boolean
          description: 'Drop the text shown so far for this step: `text` is all of it.'
    DeltaData:
      allOf:
      - $ref: '#/components/schemas/Delta'
      - type: object
        required:
        - task_id
        - type
        properties:
          task_id:
            type: string
          type:
            type: string
      description: The `data` of `model.delta`, which has no id and is not stored.
    Diagnosis:
      type: object
      description: One finding.
      required:
      - code
      - message
      - evidence
      - culprit
      - remedy
      - is_problem
      properties:
        code:
          type: string
        message:
          type: string
        evidence:
          type: array
          items:
            type: string
        culprit:
          $ref: '#/components/schemas/Culprit'
        remedy:
          type: string
        is_problem:
          type: boolean
          description: Unset on the two findings that only say where the tokens and the time went.
    DiagnosisCount:
      type: object
      required:
      - agent
      - code
      - tasks
      - latest_task_id
      properties:
        agent:
          type: string
        code:
          type: string
        tasks:
          type: integer
          format: int64
        latest_task_id:
          type: string
    Digest:
      type: object
      properties:
        summary:
          type:
          - string
          - 'null'
        pinned:
          type: array
          items:
            type: string
          description: Calls with their results, oldest first.
    Divergence:
      type: object
      required:
      - step
      - seq
      - kind
      - recorded
      - replayed
      - diff
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        seq:
          type: integer
          format: int64
          description: Of the recorded event.
        kind:
          $ref: '#/components/schemas/DivergenceKind'
        recorded:
          type: string
          description: What the task did, in a line.
        replayed:
          type: string
          description: What it does now.
        diff:
          type: string
          description: A unified diff.
    DivergenceKind:
      anyOf:
      - type: string
        enum:
        - request
        - decision
        - stop
      - type: string
    Document:
      type: object
      required:
      - id
      - name
      - status
      - problems
      - metadata
      - sha256
      - bytes
      - passages
      - updated_at
      properties:
        id:
          type: string
        name:
          type: string
        status:
          $ref: '#/components/schemas/DocumentStatus'
          description: That of its latest content. Until that is `ready`, an earlier version is searched.
        error:
          type:
          - string
          - 'null'
          description: Why it could not be read.
        problems:
          type: array
          items:
            type: string
          description: What of it was left out, such as scanned pages.
        readers:
          type:
          - array
          - 'null'
          items:
            type: string
          description: '`user:NAME` and `group:NAME`, or `null` for all.'
        metadata:
          type: object
          additionalProperties: {}
          propertyNames:
            type: string
        sha256:
          type: string
        bytes:
          type: integer
          format: int64
        passages:
          type: integer
          format: int64
          description: How many are searched.
        updated_at:
          $ref: '#/components/schemas/Time'
    DocumentCounts:
      type: object
      required:
      - queued
      - ready
      - failed
      properties:
        queued:
          type: integer
          format: int64
        ready:
          type: integer
          format: int64
        failed:
          type: integer
          format: int64
    DocumentPassages:
      allOf:
      - $ref: '#/components/schemas/Page_DocumentPassage'
      - type: object
        required:
        - base
        - name
        properties:
          base:
            type: string
          name:
            type: string
            description: The document's.
          quoted:
            type:
            - integer
            - 'null'
            format: int64
            description: The number of the first passage that has the text of `containing`. `null` if none has, as when the document has been replaced.
    DocumentStatus:
      anyOf:
      - type: string
        enum:
        - queued
        - ready
        - failed
      - type: string
    DraftCase:
      type: object
      properties:
        verdict:
          oneOf:
          - type: string
            enum:
            - good
            - bad
          - type: 'null'
          description: Whether the agent should do this again. The default is what the task's feedback says.
        name:
          type:
          - string
          - 'null'
          description: The default is the task's id.
        expect:
          $ref: '#/components/schemas/CaseExpectations'
      additionalProperties: false
    Effect:
      anyOf:
      - type: string
        enum:
        - read
        - idempotent
        - write
      - type: string
      description: What running a tool twice would do, from harmless to harmful.
    EndUser:
      type: object
      required:
      - id
      - groups
      - agents
      - expires_at
      properties:
        id:
          type: string
        groups:
          type: array
          items:
            type: string
        agents:
          type: array
          items:
            type: string
          description: The agents and workflows that they may start, and whose tasks they may see.
        expires_at:
          $ref: '#/components/schemas/Time'
    Envelope:
      type: object
      description: What came of a call. Its JSON is the exact text shown, so fields keep their order.
      required:
      - status
      - source
      - at
      - fingerprint
      - result
      properties:
        status:
          $ref: '#/components/schemas/ResultStatus'
        source:
          type: string
          description: The tool's name.
        at:
          $ref: '#/components/schemas/Time'
        fingerprint:
          type: string
          description: Equal for equal results.
        result: {}
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        next:
          oneOf:
          - $ref: '#/components/schemas/Advice'
          - type: 'null'
        note:
          type:
          - string
          - 'null'
          description: How a result that was too long has been shortened, and how to read the rest.
        seen:
          type: boolean
          description: Set if an earlier call of this task had the same result.
        cached_at:
          oneOf:
          - $ref: '#/components/schemas/Time'
            description: When the result was fetched, if it comes from the cache.
          - type: 'null'
        edited_arguments:
          description: The arguments that ran, if an approver changed them.
        untrusted:
          type: boolean
          description: Set on outside content.
    ErasedMemories:
      type: object
      required:
      - erased
      properties:
        erased:
          type: integer
          format: int64
          minimum: 0
    ErrorBody:
      type: object
      required:
      - error
      properties:
        error:
          $ref: '#/components/schemas/ApiError'
    EventData:
      description: The `data` of an event that has an id.
      oneOf:
      - $ref: '#/components/schemas/TaskCreatedEvent'
      - $ref: '#/components/schemas/TaskStartedEvent'
      - $ref: '#/components/schemas/TaskResumedEvent'
      - $ref: '#/components/schemas/TaskRestoredEvent'
      - $ref: '#/components/schemas/TaskRetriedEvent'
      - $ref: '#/components/schemas/PermissionsTightenedEvent'
      - $ref: '#/components/schemas/ModelLoadingEvent'
      - $ref: '#/components/schemas/ModelStartedEvent'
      - $ref: '#/components/schemas/ModelRetryingEvent'
      - $ref: '#/components/schemas/ModelWaitingEvent'
      - $ref: '#/components/schemas/ModelInterruptedEvent'
      - $ref: '#/components/schemas/ModelCompletedEvent'
      - $ref: '#/components/schemas/ToolStartedEvent'
      - $ref: '#/components/schemas/ToolRetryingEvent'
      - $ref: '#/components/schemas/ToolWaitingEvent'
      - $ref: '#/components/schemas/ToolsRequestedEvent'
      - $ref: '#/components/schemas/ToolCompletedEvent'
      - $ref: '#/components/schemas/ScriptAdvancedEvent'
      - $ref: '#/components/schemas/ChildCancelRequestedEvent'
      - $ref: '#/components/schemas/ChildEndedEvent'
      - $ref: '#/components/schemas/StageStartedEvent'
      - $ref: '#/components/schemas/StageCalledEvent'
      - $ref: '#/components/schemas/StageCompletedEvent'
      - $ref: '#/components/schemas/ResultSummarisedEvent'
      - $ref: '#/components/schemas/ContextCompactedEvent'
      - $ref: '#/components/schemas/PlanUpdatedEvent'
      - $ref: '#/components/schemas/MemoryRecalledEvent'
      - $ref: '#/components/schemas/MessageAddedEvent'
      - $ref: '#/components/schemas/MessageAnsweredEvent'
      - $ref: '#/components/schemas/ActionRequiredEvent'
      - $ref: '#/components/schemas/ActionResolvedEvent'
      - $ref: '#/components/schemas/GuardTriggeredEvent'
      - $ref: '#/components/schemas/TaskCancelRequestedEvent'
      - $ref: '#/components/schemas/TaskCompletedEvent'
      - $ref: '#/components/schemas/TaskFailedEvent'
      - $ref: '#/components/schemas/TaskCancelledEvent'
      discriminator:
        propertyName: type
        mapping:
          task.created: '#/components/schemas/TaskCreatedEvent'
          task.started: '#/components/schemas/TaskStartedEvent'
          task.resumed: '#/components/schemas/TaskResumedEvent'
          task.restored: '#/components/schemas/TaskRestoredEvent'
          task.retried: '#/components/schemas/TaskRetriedEvent'
          permissions.tightened: '#/components/schemas/PermissionsTightenedEvent'
          model.loading: '#/components/schemas/ModelLoadingEvent'
          model.started: '#/components/schemas/ModelStartedEvent'
          model.retrying: '#/components/schemas/ModelRetryingEvent'
          model.waiting: '#/components/schemas/ModelWaitingEvent'
          model.interrupted: '#/components/schemas/ModelInterruptedEvent'
          model.completed: '#/components/schemas/ModelCompletedEvent'
          tool.started: '#/components/schemas/ToolStartedEvent'
          tool.retrying: '#/components/schemas/ToolRetryingEvent'
          tool.waiting: '#/components/schemas/ToolWaitingEvent'
          tools.requested: '#/components/schemas/ToolsRequestedEvent'
          tool.completed: '#/components/schemas/ToolCompletedEvent'
          script.advanced: '#/components/schemas/ScriptAdvancedEvent'
          child.cancel_requested: '#/components/schemas/ChildCancelRequestedEvent'
          child.ended: '#/components/schemas/ChildEndedEvent'
          stage.started: '#/components/schemas/StageStartedEvent'
          stage.called: '#/components/schemas/StageCalledEvent'
          stage.completed: '#/components/schemas/StageCompletedEvent'
          result.summarised: '#/components/schemas/ResultSummarisedEvent'
          context.compacted: '#/components/schemas/ContextCompactedEvent'
          plan.updated: '#/components/schemas/PlanUpdatedEvent'
          memory.recalled: '#/components/schemas/MemoryRecalledEvent'
          message.added: '#/components/schemas/MessageAddedEvent'
          message.answered: '#/components/schemas/MessageAnsweredEvent'
          action.required: '#/components/schemas/ActionRequiredEvent'
          action.resolved: '#/components/schemas/ActionResolvedEvent'
          guard.triggered: '#/components/schemas/GuardTriggeredEvent'
          task.cancel_requested: '#/components/schemas/TaskCancelRequestedEvent'
          task.completed: '#/components/schemas/TaskCompletedEvent'
          task.failed: '#/components/schemas/TaskFailedEvent'
          task.cancelled: '#/components/schemas/TaskCancelledEvent'
    Failure:
      type: object
      required:
      - code
      - message
      properties:
        code:
          type: string
        message:
          type: string
        left_out:
          oneOf:
          - $ref: '#/components/schemas/LeftOut'
          - type: 'null'
    Feedback:
      type: object
      required:
      - source
      - score
      - created_at
      properties:
        source:
          $ref: '#/components/schemas/FeedbackSource'
        score:
          type: number
          format: double
          description: From 0 to 1. Below 0.5 is bad.
        comment:
          type:
          - string
          - 'null'
        correction:
          description: The answer that would have been right.
        created_at:
          $ref: '#/components/schemas/Time'
    FeedbackSource:
      anyOf:
      - type: string
        enum:
        - backend
        - user
        - review
      - type: string
      description: Where they disagree, the first counts.
    File:
      type: object
      description: An upload, or a file of a task.
      required:
      - id
      - name
      - bytes
      properties:
        id:
          type: string
        name:
          type: string
        bytes:
          type: integer
          format: int64
      title: StoredFile
    FinishReason:
      anyOf:
      - type: string
        enum:
        - complete
        - length
        - broken_call
      - type: string
      description: How a reply ended.
    Fork:
      type: object
      required:
      - task_id
      - after_step
      - copied_seq
      - agent_version
      properties:
        task_id:
          type: string
        after_step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        copied_seq:
          type: integer
          format: int64
          description: The last event that is a copy.
        agent_version:
          type: string
          description: The version that made the copied steps.
    ForkRequest:
      type: object
      required:
      - after_step
      properties:
        after_step:
          type: integer
          format: int64
          description: The last step to keep. With 0 it starts again from the input.
          minimum: 0
          maximum: 4294967295
        agent:
          type:
          - string
          - 'null'
          description: Go on under this agent as it is now, in place of the version that the task ran with.
        input:
          oneOf:
          - $ref: '#/components/schemas/Input'
            description: A message to add after that step.
          - type: 'null'
        instructions:
          type:
          - string
          - 'null'
          description: In place of the agent's, for this fork alone. Its tools and permissions stay as they are.
      additionalProperties: false
    GiveFeedback:
      type: object
      required:
      - score
      properties:
        score:
          type: number
          format: double
          description: Below 0.5 is bad.
          maximum: 1
          minimum: 0
        comment:
          type:
          - string
          - 'null'
        correction:
          description: The answer that would have been right.
      additionalProperties: false
    Guard:
      anyOf:
      - type: string
        enum:
        - unusable_reply
        - invalid_output
        - repeat
        - cycle
        - rephrasing
        - announced_call
        - missing_call
        - untried_remedy
        - ungrounded_argument
        - unchecked_condition
        - ungrounded_number
        - wrong_language
        - false_citation
        - budget
        - spend_limit
      - type: string
    GuardTriggeredEvent:
      type: object
      required:
      - step
      - guard
      - notice
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        guard:
          $ref: '#/components/schemas/Guard'
        notice:
          type: string
        type:
          type: string
          enum:
          - guard.triggered
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: The loop stepped in. `notice` is what the model was told, or why the task must stop.
    Health:
      type: object
      required:
      - status
      - version
      properties:
        status:
          type: string
        version:
          type: string
    HistoryMessage:
      oneOf:
      - type: object
        required:
        - content
        - role
        properties:
          content:
            $ref: '#/components/schemas/Input'
          role:
            type: string
            enum:
            - user
      - type: object
        required:
        - content
        - role
        properties:
          content:
            type: string
          role:
            type: string
            enum:
            - assistant
      description: One message of an earlier turn.
    Input:
      anyOf:
      - type: string
      - type: array
        items:
          $ref: '#/components/schemas/Part'
      - type: array
        items: {}
      - type:
        - object
        - number
        - boolean
        additionalProperties: true
      description: Text, a list of text and image parts or, for a workflow, other JSON.
    Key:
      type: object
      required:
      - id
      - tenant
      - scopes
      - created_at
      properties:
        id:
          type: string
        tenant:
          type: string
        name:
          type:
          - string
          - 'null'
        scopes:
          type: array
          items:
            $ref: '#/components/schemas/Scope'
        created_at:
          $ref: '#/components/schemas/Time'
        revoked_at:
          oneOf:
          - $ref: '#/components/schemas/Time'
          - type: 'null'
    KnowledgeBase:
      type: object
      required:
      - name
      - description
      - trusted
      - documents
      - indexing
      - created_at
      properties:
        name:
          type: string
        description:
          type: string
        trusted:
          type: boolean
        documents:
          $ref: '#/components/schemas/DocumentCounts'
        indexing:
          type: boolean
          description: Whether documents are being read, or vectors made.
        created_at:
          $ref: '#/components/schemas/Time'
    KnowledgeHit:
      type: object
      required:
      - document_id
      - name
      - section
      - text
      - score
      properties:
        document_id:
          type: string
        name:
          type: string
        page:
          type:
          - integer
          - 'null'
          format: int64
          description: For a PDF or slides.
        section:
          type: string
          description: The headings above it.
        text:
          type: string
        score:
          type: number
          format: float
          description: It compares only with the others of this search.
    KnowledgeHits:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/KnowledgeHit'
        has_more:
          type: boolean
          description: A search has only one page.
        warning:
          type:
          - string
          - 'null'
          description: Why it went without vectors or without the reranker.
    LeftOut:
      anyOf:
      - type: string
        enum:
        - earlier_image_urls
        - earlier_images
        - images
        - latest_messages
        - tool_images
      - type: string
      description: What the model is no longer shown, after its provider refused a request.
    LoadingPhase:
      anyOf:
      - type: string
        enum:
        - downloading
        - quantising
      - type: string
    LoadingProgress:
      type: object
      required:
      - phase
      - done_bytes
      - total_bytes
      properties:
        phase:
          $ref: '#/components/schemas/LoadingPhase'
        done_bytes:
          type: integer
          format: int64
          minimum: 0
        total_bytes:
          type: integer
          format: int64
          minimum: 0
    Memory:
      type: object
      required:
      - id
      - user
      - text
      - tags
      - untrusted
      - created_at
      - updated_at
      properties:
        id:
          type: string
        user:
          type: string
        text:
          type: string
        tags:
          type: array
          items:
            type: string
        untrusted:
          type: boolean
          description: Set if it was stored by a task that had read outside content.
        task_id:
          type:
          - string
          - 'null'
          description: The task that stored it, if one did.
        created_at:
          $ref: '#/components/schemas/Time'
        updated_at:
          $ref: '#/components/schemas/Time'
    MemoryPage:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            $ref: '#/components/schemas/Memory'
        has_more:
          type: boolean
          description: If so, pass the last item's id as `after`. A search has only one page.
        warning:
          type:
          - string
          - 'null'
          description: Why a search went by keywords alone, for all memories or for some.
    MemoryRecalled:
      type: object
      required:
      - memories
      properties:
        memories:
          type: array
          items:
            $ref: '#/components/schemas/RecalledMemory'
          description: Best first, without those that the thread already has in view.
        notice:
          type:
          - string
          - 'null'
          description: What the model is shown, if there are any.
        warning:
          type:
          - string
          - 'null'
          description: Why the search went by keywords alone.
    MemoryRecalledEvent:
      type: object
      required:
      - memories
      - type
      - seq
      - at
      - task_id
      properties:
        memories:
          type: array
          items:
            $ref: '#/components/schemas/RecalledMemory'
          description: Best first, without those that the thread already has in view.
        notice:
          type:
          - string
          - 'null'
          description: What the model is shown, if there are any.
        warning:
          type:
          - string
          - 'null'
          description: Why the search went by keywords alone.
        type:
          type: string
          enum:
          - memory.recalled
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    MessageAdded:
      type: object
      required:
      - input
      properties:
        input:
          $ref: '#/components/schemas/Input'
        untrusted:
          type: boolean
    MessageAddedEvent:
      type: object
      required:
      - input
      - type
      - seq
      - at
      - task_id
      properties:
        input:
          $ref: '#/components/schemas/Input'
        untrusted:
          type: boolean
        type:
          type: string
          enum:
          - message.added
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    MessageAnswered:
      allOf:
      - $ref: '#/components/schemas/SummaryCall'
      - type: object
        required:
        - step
        properties:
          step:
            type: integer
            format: int64
            minimum: 0
            maximum: 4294967295
          content:
            type:
            - string
            - 'null'
            description: For the user. There is none if the calls are withdrawn, since the next step answers then.
    MessageAnsweredEvent:
      type: object
      required:
      - model
      - usage
      - duration_ms
      - step
      - type
      - seq
      - at
      - task_id
      properties:
        model:
          type: string
        usage:
          $ref: '#/components/schemas/StepUsage'
        duration_ms:
          type: integer
          format: int64
          minimum: 0
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        content:
          type:
          - string
          - 'null'
          description: For the user. There is none if the calls are withdrawn, since the next step answers then.
        type:
          type: string
          enum:
          - message.answered
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    MissedPolicy:
      anyOf:
      - type: string
        enum:
        - latest
        - all
        - skip
      - type: string
      description: What becomes of ticks that passed while no server ran.
    ModelCompleted:
      type: object
      required:
      - step
      - model
      - usage
      - duration_ms
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        model:
          type: string
          description: The model's name in the config.
        usage:
          $ref: '#/components/schemas/StepUsage'
        duration_ms:
          type: integer
          format: int64
          minimum: 0
        content:
          type: string
        thinking:
          type: string
        tool_calls:
          type: array
          items:
            $ref: '#/components/schemas/Call'
        finish:
          $ref: '#/components/schemas/FinishReason'
    ModelCompletedEvent:
      type: object
      required:
      - step
      - model
      - usage
      - duration_ms
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        model:
          type: string
          description: The model's name in the config.
        usage:
          $ref: '#/components/schemas/StepUsage'
        duration_ms:
          type: integer
          format: int64
          minimum: 0
        content:
          type: string
        thinking:
          type: string
        tool_calls:
          type: array
          items:
            $ref: '#/components/schemas/Call'
        finish:
          $ref: '#/components/schemas/FinishReason'
        type:
          type: string
          enum:
          - model.completed
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ModelInterruptedEvent:
      type: object
      required:
      - step
      - model
      - usage
      - duration_ms
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        model:
          type: string
        usage:
          $ref: '#/components/schemas/StepUsage'
        duration_ms:
          type: integer
          format: int64
          minimum: 0
        type:
          type: string
          enum:
          - model.interrupted
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: A cancel, the budget or a shutdown broke the call off. Providers still charge, so `usage` is an estimate.
    ModelLoadingEvent:
      type: object
      required:
      - phase
      - done_bytes
      - total_bytes
      - model
      - type
      - seq
      - at
      - task_id
      properties:
        phase:
          $ref: '#/components/schemas/LoadingPhase'
        done_bytes:
          type: integer
          format: int64
          minimum: 0
        total_bytes:
          type: integer
          format: int64
          minimum: 0
        model:
          type: string
        type:
          type: string
          enum:
          - model.loading
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: The task waits while a local model is fetched for the first time.
    ModelResponse:
      type: object
      required:
      - tool_calls
      properties:
        thinking:
          type:
          - string
          - 'null'
        content:
          type:
          - string
          - 'null'
        tool_calls:
          type: array
          items:
            $ref: '#/components/schemas/Call'
    ModelRetryingEvent:
      type: object
      required:
      - step
      - attempt
      - model
      - error
      - delay_ms
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        attempt:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        model:
          type: string
        error:
          $ref: '#/components/schemas/Failure'
        delay_ms:
          type: integer
          format: int64
          minimum: 0
        fallback:
          type:
          - string
          - 'null'
          description: Set if the next attempt goes to another model.
        type:
          type: string
          enum:
          - model.retrying
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ModelStarted:
      type: object
      required:
      - step
      - attempt
      - model
      - route
      - input_messages_count
      - request_hash
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        attempt:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        model:
          type: string
        route:
          $ref: '#/components/schemas/Route'
        input_messages_count:
          type: integer
          minimum: 0
        request_hash:
          type: string
          description: The request is not stored. It is rebuilt from the journal and checked against this.
    ModelStartedEvent:
      type: object
      required:
      - step
      - attempt
      - model
      - route
      - input_messages_count
      - request_hash
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        attempt:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        model:
          type: string
        route:
          $ref: '#/components/schemas/Route'
        input_messages_count:
          type: integer
          minimum: 0
        request_hash:
          type: string
          description: The request is not stored. It is rebuilt from the journal and checked against this.
        type:
          type: string
          enum:
          - model.started
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ModelWaitingEvent:
      type: object
      required:
      - step
      - model
      - error
      - until
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        model:
          type: string
        error:
          $ref: '#/components/schemas/Failure'
        until:
          $ref: '#/components/schemas/Time'
        type:
          type: string
          enum:
          - model.waiting
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: The model is down, so the task gives up its worker until it is back. It fails if that is not so by `until`.
    NewKey:
      allOf:
      - $ref: '#/components/schemas/Key'
      - type: object
        required:
        - key
        properties:
          key:
            type: string
            description: The secret. It is not stored, and cannot be shown again.
    NewToken:
      type: object
      required:
      - token
      - expires_at
      - url
      properties:
        token:
          type: string
        expires_at:
          $ref: '#/components/schemas/Time'
        url:
          type: string
          description: The path and query to give to `EventSource`.
    NewUserToken:
      type: object
      required:
      - token
      - expires_at
      properties:
        token:
          type: string
        expires_at:
          $ref: '#/components/schemas/Time'
    OnBusy:
      anyOf:
      - type: string
        enum:
        - enqueue
        - reject
        - interrupt
        - steer
      - type: string
      description: What to do if the thread has a task that has not ended.
    OpenAction:
      allOf:
      - $ref: '#/components/schemas/Action'
      - type: object
        required:
        - task_id
        - agent
        - created_at
        - age_seconds
        - root_task_id
        - asked
        properties:
          task_id:
            type: string
          agent:
            type: string
          user:
            type:
            - string
            - 'null'
          thread_id:
            type:
            - string
            - 'null'
          created_at:
            $ref: '#/components/schemas/Time'
          age_seconds:
            type: integer
            format: int64
            minimum: 0
          root_task_id:
            type: string
            description: The task with which it all began. It is `task_id`, unless a child asks.
          asked:
            type: string
            description: The first 500 characters of that task's input.
    Origin:
      anyOf:
      - type: string
        enum:
        - user
        - trusted
        - model
        - outside
      - type: string
      description: From the surest to the one that most needs a look.
    OverlapPolicy:
      anyOf:
      - type: string
        enum:
        - allow
        - skip
      - type: string
      description: What a tick does if the task of the one before has not ended.
    Page_Agent:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            allOf:
            - $ref: '#/components/schemas/AgentConfig'
            - type: object
              required:
              - name
              - source
              properties:
                name:
                  type: string
                version:
                  type:
                  - string
                  - 'null'
                  description: What a task started now gets as `agent_version`. `null` if the agent cannot run.
                problem:
                  type:
                  - string
                  - 'null'
                  description: 'Why it cannot: the operator has taken away something that it names.'
                source:
                  $ref: '#/components/schemas/Source'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_AgentModel:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - name
            - api
            - model
            properties:
              name:
                type: string
                description: What an agent gives as its `model`.
              api:
                type: string
                description: As in the config, such as `anthropic`, `local` or `scripted`.
              model:
                type: string
                description: The provider's name for it.
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_AgentVersion:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - version
            - first_used_at
            - model
            - tools
            - system_prompt
            - max_steps
            properties:
              version:
                type: string
              first_used_at:
                $ref: '#/components/schemas/Time'
                description: When it was made through the API, or else when it was first used.
              model:
                type: string
              tools:
                type: array
                items:
                  type: string
              system_prompt:
                type: string
              max_steps:
                type: integer
                format: int64
                minimum: 0
                maximum: 4294967295
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_AuditEntry:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - id
            - at
            - action
            - subject
            - details
            - confirmed
            properties:
              id:
                type: string
              at:
                $ref: '#/components/schemas/Time'
              action:
                $ref: '#/components/schemas/AuditAction'
              subject:
                type: string
                description: The id or name of what was changed. For a user or a thread it is a hash, since the name has been erased.
              key_id:
                type:
                - string
                - 'null'
                description: The key that did it, `admin` or `local` for the operator, and `null` for the server itself or a signal.
              key_name:
                type:
                - string
                - 'null'
              details:
                type: object
                additionalProperties: true
              confirmed:
                type: boolean
                description: '`false` while the change is under way, and for good if the server stopped before it knew the outcome.'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_Batch:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - id
            - agent
            - agent_version
            - status
            - counts
            - usage
            - budget
            - concurrency
            - columns
            - notes
            - metadata
            - created_at
            - updated_at
            properties:
              id:
                type: string
              agent:
                type: string
                description: For a workflow, its name.
              agent_version:
                type: string
                description: The one that was current when the batch was made. Each row runs with the one that is current when it starts.
              status:
                $ref: '#/components/schemas/BatchStatus'
              pause_reason:
                oneOf:
                - $ref: '#/components/schemas/Failure'
                  description: Why it has paused by itself.
                - type: 'null'
              counts:
                $ref: '#/components/schemas/BatchCounts'
              usage:
                $ref: '#/components/schemas/BatchAmounts'
                description: Of the rows that have ended.
              estimate:
                oneOf:
                - $ref: '#/components/schemas/BatchEstimate'
                  description: For the other rows, once some have ended.
                - type: 'null'
              budget:
                $ref: '#/components/schemas/Budget'
              sample:
                type:
                - integer
                - 'null'
                format: int64
                minimum: 0
              concurrency:
                type: integer
                format: int64
                minimum: 0
              columns:
                type: array
                items:
                  type: string
                description: Those of its file.
              notes:
                type: array
                items:
                  type: string
                description: What of its file was left out, or is in doubt.
              user:
                type:
                - string
                - 'null'
              metadata:
                type: object
                additionalProperties: {}
                propertyNames:
                  type: string
              webhook:
                type:
                - string
                - 'null'
              created_at:
                $ref: '#/components/schemas/Time'
              updated_at:
                $ref: '#/components/schemas/Time'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_Delivery:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - id
            - task_id
            - seq
            - type
            - webhook
            - status
            - attempts
            - created_at
            properties:
              id:
                type: string
                description: Sent as `webhook-id`, the same in every attempt.
              task_id:
                type: string
                description: Or the id of the batch or the rollout that it tells of.
              seq:
                type: integer
                format: int64
                description: The event's.
              type:
                type: string
              webhook:
                type: string
              status:
                $ref: '#/components/schemas/DeliveryStatus'
              attempts:
                type: integer
                format: int64
                minimum: 0
                maximum: 4294967295
              next_attempt_at:
                oneOf:
                - $ref: '#/components/schemas/Time'
                - type: 'null'
              last_http_status:
                type:
                - integer
                - 'null'
                format: int64
                description: The HTTP status of the latest attempt, if it got one.
                minimum: 0
                maximum: 4294967295
              last_error:
                oneOf:
                - $ref: '#/components/schemas/Failure'
                - type: 'null'
              created_at:
                $ref: '#/components/schemas/Time'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_DiagnosisCount:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - agent
            - code
            - tasks
            - latest_task_id
            properties:
              agent:
                type: string
              code:
                type: string
              tasks:
                type: integer
                format: int64
              latest_task_id:
                type: string
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_Document:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - id
            - name
            - status
            - problems
            - metadata
            - sha256
            - bytes
            - passages
            - updated_at
            properties:
              id:
                type: string
              name:
                type: string
              status:
                $ref: '#/components/schemas/DocumentStatus'
                description: That of its latest content. Until that is `ready`, an earlier version is searched.
              error:
                type:
                - string
                - 'null'
                description: Why it could not be read.
              problems:
                type: array
                items:
                  type: string
                description: What of it was left out, such as scanned pages.
              readers:
                type:
                - array
                - 'null'
                items:
                  type: string
                description: '`user:NAME` and `group:NAME`, or `null` for all.'
              metadata:
                type: object
                additionalProperties: {}
                propertyNames:
                  type: string
              sha256:
                type: string
              bytes:
                type: integer
                format: int64
              passages:
                type: integer
                format: int64
                description: How many are searched.
              updated_at:
                $ref: '#/components/schemas/Time'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_DocumentPassage:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - number
            - section
            - text
            properties:
              number:
                type: integer
                format: int64
                description: Its place in the document, from 1.
              page:
                type:
                - integer
                - 'null'
                format: int64
                description: For a PDF or slides.
              section:
                type: string
                description: The headings above it.
              text:
                type: string
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_File:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            description: An upload, or a file of a task.
            required:
            - id
            - name
            - bytes
            properties:
              id:
                type: string
              name:
                type: string
              bytes:
                type: integer
                format: int64
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_Key:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - id
            - tenant
            - scopes
            - created_at
            properties:
              id:
                type: string
              tenant:
                type: string
              name:
                type:
                - string
                - 'null'
              scopes:
                type: array
                items:
                  $ref: '#/components/schemas/Scope'
              created_at:
                $ref: '#/components/schemas/Time'
              revoked_at:
                oneOf:
                - $ref: '#/components/schemas/Time'
                - type: 'null'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_KnowledgeBase:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - name
            - description
            - trusted
            - documents
            - indexing
            - created_at
            properties:
              name:
                type: string
              description:
                type: string
              trusted:
                type: boolean
              documents:
                $ref: '#/components/schemas/DocumentCounts'
              indexing:
                type: boolean
                description: Whether documents are being read, or vectors made.
              created_at:
                $ref: '#/components/schemas/Time'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_OpenAction:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            allOf:
            - $ref: '#/components/schemas/Action'
            - type: object
              required:
              - task_id
              - agent
              - created_at
              - age_seconds
              - root_task_id
              - asked
              properties:
                task_id:
                  type: string
                agent:
                  type: string
                user:
                  type:
                  - string
                  - 'null'
                thread_id:
                  type:
                  - string
                  - 'null'
                created_at:
                  $ref: '#/components/schemas/Time'
                age_seconds:
                  type: integer
                  format: int64
                  minimum: 0
                root_task_id:
                  type: string
                  description: The task with which it all began. It is `task_id`, unless a child asks.
                asked:
                  type: string
                  description: The first 500 characters of that task's input.
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_Schedule:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            allOf:
            - $ref: '#/components/schemas/ScheduleConfig'
            - type: object
              required:
              - id
              - source
              - created_at
              properties:
                id:
                  type: string
                source:
                  $ref: '#/components/schemas/Source'
                next_run_at:
                  oneOf:
                  - $ref: '#/components/schemas/Time'
                    description: '`null` if it is paused, has had its last tick, or its key has been revoked.'
                  - type: 'null'
                last_run_at:
                  oneOf:
                  - $ref: '#/components/schemas/Time'
                    description: Its latest tick.
                  - type: 'null'
                last_task_id:
                  type:
                  - string
                  - 'null'
                  description: The latest task that it made.
                last_error:
                  oneOf:
                  - $ref: '#/components/schemas/Failure'
                    description: Why its latest tick made no task.
                  - type: 'null'
                created_at:
                  $ref: '#/components/schemas/Time'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_Secret:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - name
            - given_at
            properties:
              name:
                type: string
                description: '`SERVER.oauth` for the tokens of a sign-in.'
              given_at:
                $ref: '#/components/schemas/Time'
              expires_at:
                oneOf:
                - $ref: '#/components/schemas/Time'
                - type: 'null'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_StatsLine:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            description: The tasks of one agent that were created in one stretch of time.
            required:
            - at
            - agent
            - tasks
            - completed
            - failed
            - cancelled
            - looped_tasks
            - tool_calls
            - tool_errors
            - cost_micros
            - unpriced_tasks
            properties:
              at:
                $ref: '#/components/schemas/Time'
                description: When the stretch begins.
              agent:
                type: string
              tasks:
                type: integer
                format: int64
              completed:
                type: integer
                format: int64
              failed:
                type: integer
                format: int64
              cancelled:
                type: integer
                format: int64
              looped_tasks:
                type: integer
                format: int64
                description: Tasks in which the loop guard stepped in.
              tool_calls:
                type: integer
                format: int64
              tool_errors:
                type: integer
                format: int64
              cost_micros:
                type: integer
                format: int64
                description: |-
                  Without that of their children, which count under their own agents, of the steps that a fork copied, and of
                  `unpriced_tasks`.
              unpriced_tasks:
                type: integer
                format: int64
                description: Tasks whose cost is not known, since a model that they used has no `price`.
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_Task:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - id
            - agent
            - agent_version
            - status
            - input
            - output
            - partial_results
            - required_actions
            - unknown_calls
            - usage
            - metadata
            - created_at
            - updated_at
            properties:
              id:
                type: string
              agent:
                type: string
                description: For a workflow, its name.
              workflow:
                type:
                - string
                - 'null'
              agent_version:
                type: string
                description: A hash of the prompt, tools, model settings and limits that the task runs with.
              status:
                $ref: '#/components/schemas/TaskStatus'
              stop_reason:
                oneOf:
                - $ref: '#/components/schemas/StopReason'
                - type: 'null'
              input:
                $ref: '#/components/schemas/Input'
              output:
                description: The answer, once the task has completed.
              citations:
                type: array
                items:
                  $ref: '#/components/schemas/Citation'
                description: The passages of a knowledge base that the answer rests on.
              dropped_citations:
                type: array
                items:
                  type: string
                description: Marks that named a passage which was not shown, or quoted words that it lacks. They are not in `output`.
              error:
                oneOf:
                - $ref: '#/components/schemas/Failure'
                - type: 'null'
              partial_results:
                type: array
                items:
                  $ref: '#/components/schemas/PartialResult'
                description: The last successful calls of a task that failed.
              required_actions:
                type: array
                items:
                  $ref: '#/components/schemas/Action'
              pending:
                type: array
                items:
                  $ref: '#/components/schemas/PendingSignal'
                description: Messages and cancels that it has yet to take up. Only `GET /v1/tasks/{id}` has them.
              unknown_calls:
                type: array
                items:
                  $ref: '#/components/schemas/UnknownCall'
                description: Calls that may or may not have taken effect.
              feedback:
                type: array
                items:
                  $ref: '#/components/schemas/Feedback'
                description: The latest from each source.
              usage:
                $ref: '#/components/schemas/Usage'
              plan:
                oneOf:
                - $ref: '#/components/schemas/Plan'
                  description: The latest that the model made with `update_plan`.
                - type: 'null'
              user:
                type:
                - string
                - 'null'
              thread_id:
                type:
                - string
                - 'null'
              parent_id:
                type:
                - string
                - 'null'
                description: The task that started this one.
              batch_id:
                type:
                - string
                - 'null'
                description: The batch of which it is a row.
              forked_from:
                oneOf:
                - $ref: '#/components/schemas/Fork'
                - type: 'null'
              webhook:
                type:
                - string
                - 'null'
              metadata:
                type: object
                additionalProperties: {}
                propertyNames:
                  type: string
              created_at:
                $ref: '#/components/schemas/Time'
              updated_at:
                $ref: '#/components/schemas/Time'
                description: The time of the latest event.
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_ThreadSummary:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            allOf:
            - $ref: '#/components/schemas/Thread'
            - type: object
              required:
              - agent
              - title
              properties:
                agent:
                  type: string
                  description: That of its first task.
                title:
                  type: string
                  description: The first 500 characters of its first input.
            description: A thread in a list, with enough to tell it from the others.
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_Tool:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            description: Its fields mean what the config's keys of those names do.
            required:
            - name
            - description
            - parameters
            - effect
            - approval
            - trusted
            - repeatable
            - pin
            - deny
            - approve_when
            - client
            properties:
              name:
                type: string
              description:
                type: string
              parameters:
                type: object
                additionalProperties: true
              effect:
                $ref: '#/components/schemas/Effect'
              approval:
                $ref: '#/components/schemas/Approval'
              trusted:
                type: boolean
              repeatable:
                type: boolean
              pin:
                type: boolean
              deny:
                type: array
                items:
                  $ref: '#/components/schemas/Rule'
              approve_when:
                type: array
                items:
                  $ref: '#/components/schemas/Rule'
              client:
                type: boolean
                description: Whether the caller runs it, and posts its result.
              agent:
                type:
                - string
                - 'null'
                description: The agent that carries its calls out, if one does.
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_UsageLine:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            description: One group's totals. What it is not grouped by is `null`.
            required:
            - id
            - steps
            - prompt_tokens
            - completion_tokens
            - cached_tokens
            properties:
              id:
                type: string
                description: To pass as `after`.
              day:
                type:
                - string
                - 'null'
                description: In UTC.
              agent:
                type:
                - string
                - 'null'
              model:
                type:
                - string
                - 'null'
              user:
                type:
                - string
                - 'null'
              steps:
                type: integer
                format: int64
              prompt_tokens:
                type: integer
                format: int64
              completion_tokens:
                type: integer
                format: int64
              cached_tokens:
                type: integer
                format: int64
              cost_micros:
                type:
                - integer
                - 'null'
                format: int64
                description: '`null` if any of the steps had no price.'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_VersionChange:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - field
            - from
            - to
            properties:
              field:
                type: string
                description: A key of the definition, `tools.NAME` for a tool's own settings, or `model_settings`.
              from: {}
              to: {}
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    Page_Workflow:
      type: object
      required:
      - data
      - has_more
      properties:
        data:
          type: array
          items:
            type: object
            required:
            - name
            - version
            - description
            - stages
            properties:
              name:
                type: string
              version:
                type: string
                description: What a task started now gets as `agent_version`.
              description:
                type: string
              parameters:
                type:
                - object
                - 'null'
                description: What its input must match.
                additionalProperties: true
              stages:
                type: array
                items:
                  $ref: '#/components/schemas/WorkflowStage'
        has_more:
          type: boolean
          description: If so, pass the last item's id or name as `after`.
    ParentCall:
      type: object
      required:
      - call_id
      - depth
      properties:
        call_id:
          type: string
        depth:
          type: integer
          format: int64
          description: 1 for a child of a task that has no parent.
          minimum: 0
          maximum: 4294967295
        in_fork:
          type: boolean
          description: Whether it descends from a fork, and so asks before every write.
    Part:
      oneOf:
      - type: object
        required:
        - text
        - type
        properties:
          text:
            type: string
          type:
            type: string
            enum:
            - text
      - type: object
        description: An `https:` URL, which the provider fetches, or a base64 `data:` URL.
        required:
        - url
        - type
        properties:
          url:
            type: string
          type:
            type: string
            enum:
            - image
    PartialResult:
      type: object
      required:
      - tool
      - arguments
      - result
      properties:
        tool:
          type: string
        arguments: {}
        result: {}
    PendingSignal:
      oneOf:
      - type: object
        required:
        - type
        properties:
          type:
            type: string
            enum:
            - cancel
      - type: object
        required:
        - text
        - type
        properties:
          text:
            type: string
            description: Its first 500 characters.
          type:
            type: string
            enum:
            - message
      description: What a person has sent to a task, and it has not yet taken up.
    Permission:
      type: object
      description: What a task may do with one tool.
      required:
      - tool
      - withdrawn
      - effect
      - approval
      - trusted
      - deny
      - approve_when
      properties:
        tool:
          type: string
        withdrawn:
          type: boolean
        effect:
          $ref: '#/components/schemas/Effect'
        approval:
          $ref: '#/components/schemas/Approval'
        trusted:
          type: boolean
        deny:
          type: array
          items:
            $ref: '#/components/schemas/Rule'
        approve_when:
          type: array
          items:
            $ref: '#/components/schemas/Rule'
    PermissionsTightenedEvent:
      type: object
      required:
      - tools
      - type
      - seq
      - at
      - task_id
      properties:
        tools:
          type: array
          items:
            $ref: '#/components/schemas/Permission'
        type:
          type: string
          enum:
          - permissions.tightened
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: These tools are now held more strictly than the task's version of its agent says.
    Plan:
      type: object
      properties:
        done:
          type: array
          items:
            type: string
          description: The default is `[]`.
        doing:
          type: array
          items:
            type: string
          description: The default is `[]`.
        todo:
          type: array
          items:
            type: string
          description: The default is `[]`.
        facts:
          type: array
          items:
            type: string
          description: Figures and names that the model wants to keep word for word. The default is `[]`.
    PlanUpdatedEvent:
      type: object
      required:
      - step
      - plan
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        plan:
          $ref: '#/components/schemas/Plan'
        type:
          type: string
          enum:
          - plan.updated
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    PreviewBatch:
      type: object
      required:
      - file
      properties:
        file:
          type: string
          description: The id of an upload.
          minLength: 1
          maxLength: 64
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        sheet:
          type:
          - string
          - 'null'
        input:
          description: The template of each row's input. Without it, each `input` is `null`.
      additionalProperties: false
    PreviewedRow:
      type: object
      required:
      - cells
      - input
      properties:
        cells:
          type: array
          items: {}
          description: One for each column.
        input: {}
    Principal:
      type: object
      required:
      - tenant
      - key_id
      - scopes
      - operator
      properties:
        tenant:
          type: string
        key_id:
          type: string
          description: For a user token, that of the key which made it.
        key_name:
          type:
          - string
          - 'null'
        scopes:
          type: array
          items:
            $ref: '#/components/schemas/Scope'
        operator:
          type: boolean
          description: Holds the admin key from the environment, or is on this machine before any key was made.
        user:
          oneOf:
          - $ref: '#/components/schemas/EndUser'
            description: Set if it comes with a user token or a JWT.
          - type: 'null'
    PutKnowledgeBase:
      type: object
      properties:
        description:
          type: string
          description: For people. The model does not see it. The default is `""`.
          maxLength: 1000
          pattern: ^[^\x00-\x1f\x7f-\x9f]*$
        trusted:
          type: boolean
          description: |-
            Whether its documents are free of outside text, so that reading them does not taint a task. Only `admin` may
            make or change such a base. The default is `false`.
      additionalProperties: false
    PutSecret:
      type: object
      required:
      - value
      properties:
        value:
          type: string
          description: Up to 16384 bytes.
          writeOnly: true
          maxLength: 16384
          pattern: ^[^\x00-\x1f\x7f-\x9f]*[^\x00-\x1f\x7f-\x9f\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000][^\x00-\x1f\x7f-\x9f]*$
        expires_at:
          oneOf:
          - $ref: '#/components/schemas/Time'
            description: From then on a call asks for a new one, and does not send this.
          - type: 'null'
      additionalProperties: false
    RecalledMemory:
      type: object
      description: A memory as a model is shown it.
      required:
      - id
      - text
      - day
      properties:
        id:
          type: string
        text:
          type: string
        day:
          type: string
          description: The day on which it was last changed.
        untrusted:
          type: boolean
    RecordedCall:
      type: object
      required:
      - name
      - arguments
      properties:
        name:
          type: string
        arguments:
          description: An object, or the text that the model wrote.
      additionalProperties: false
    RecordedReply:
      type: object
      properties:
        content:
          type: string
          description: The default is `""`.
        tool_calls:
          type: array
          items:
            $ref: '#/components/schemas/RecordedCall'
          description: The default is `[]`.
        prompt_tokens:
          type: integer
          format: int64
          minimum: 0
          description: The default is `0`.
        completion_tokens:
          type: integer
          format: int64
          minimum: 0
          description: The default is `0`.
      additionalProperties: false
    RecordedResult:
      type: object
      required:
      - tool
      properties:
        tool:
          type: string
        arguments:
          type: object
          description: A call matches if it has each of these.
          additionalProperties: true
        result: {}
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        next:
          oneOf:
          - $ref: '#/components/schemas/Advice'
            description: With `error`, what the model is advised to try. The default is `give_up`.
            enum:
            - retry
            - change_arguments
            - give_up
          - type: 'null'
      additionalProperties: false
    Rehearsal:
      type: object
      description: Makes the task a dry run, which has no side effect and waits for nobody.
      properties:
        results:
          type: array
          items:
            $ref: '#/components/schemas/RecordedResult'
          description: A call takes the first of these that matches and is unused, or else the last that matches. The default is `[]`.
        replies:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/RecordedReply'
          description: One for each step, in place of the model's.
        tools:
          type:
          - array
          - 'null'
          items:
            $ref: '#/components/schemas/ClientFunction'
          description: In place of the agent's. They have no implementation.
        max_steps:
          type:
          - integer
          - 'null'
          format: int64
          description: It can only lower the agent's.
          minimum: 0
          maximum: 4294967295
      additionalProperties: false
    Reloaded:
      type: object
      required:
      - revision
      properties:
        revision:
          type: integer
          format: int64
          description: It rises with each change to this node's models, tools and agents.
          minimum: 0
    Repair:
      anyOf:
      - type: string
        enum:
        - empty
        - extracted
        - duplicate
        - quotes
        - commas
        - comments
        - literals
        - punctuation
        - escapes
        - decoded
        - unwrapped
        - coerced
        - null_dropped
      - type: string
      description: A change that was needed to read the arguments.
    Replay:
      type: object
      required:
      - identical
      properties:
        identical:
          type: boolean
        divergence:
          oneOf:
          - $ref: '#/components/schemas/Divergence'
            description: The first difference.
          - type: 'null'
        later_decision:
          oneOf:
          - $ref: '#/components/schemas/Divergence'
            description: 'If that is in a request: the first decision to differ, supposing that the model replied as it did.'
          - type: 'null'
    ReplayRequest:
      type: object
      properties:
        agent:
          type:
          - string
          - 'null'
          description: Replay it under this agent as it is now, in place of the version that it ran with.
      additionalProperties: false
    Resolution:
      type: object
      required:
      - action_id
      - decision
      properties:
        action_id:
          type: string
        decision:
          $ref: '#/components/schemas/Decision'
        arguments: {}
        result: {}
        reason:
          type:
          - string
          - 'null'
        decided_by:
          type:
          - string
          - 'null'
          description: The id of the key that decided.
        decided_by_name:
          type:
          - string
          - 'null'
          description: The person who decided, or else the name of that key.
    ResultStatus:
      anyOf:
      - type: string
        enum:
        - ok
        - partial
        - error
        - unknown
      - type: string
    ResultSummarised:
      allOf:
      - $ref: '#/components/schemas/SummaryCall'
      - type: object
        required:
        - step
        - call_id
        properties:
          step:
            type: integer
            format: int64
            minimum: 0
            maximum: 4294967295
          call_id:
            type: string
          envelope:
            oneOf:
            - $ref: '#/components/schemas/Envelope'
              description: What the model is shown instead. Absent if no summary came, so that the head and tail stay.
            - type: 'null'
    ResultSummarisedEvent:
      type: object
      required:
      - model
      - usage
      - duration_ms
      - step
      - call_id
      - type
      - seq
      - at
      - task_id
      properties:
        model:
          type: string
        usage:
          $ref: '#/components/schemas/StepUsage'
        duration_ms:
          type: integer
          format: int64
          minimum: 0
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call_id:
          type: string
        envelope:
          oneOf:
          - $ref: '#/components/schemas/Envelope'
            description: What the model is shown instead. Absent if no summary came, so that the head and tail stay.
          - type: 'null'
        type:
          type: string
          enum:
          - result.summarised
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ReviewConfig:
      type: object
      description: All that is given must hold of an answer.
      properties:
        share:
          type: number
          format: double
          description: Of the tasks that complete, from 0 to 1. The default is `0.1`.
        contains:
          type: array
          items:
            type: string
          description: The default is `[]`.
        excludes:
          type: array
          items:
            type: string
          description: The default is `[]`.
        pattern:
          type:
          - string
          - 'null'
        rubric:
          type:
          - string
          - 'null'
          description: What `judge`, another agent, is to ask of the answer.
        judge:
          type:
          - string
          - 'null'
        tokens_per_day:
          type: integer
          format: int64
          description: Once the judge has used these, it is not asked again that day. The default is `200000`.
          minimum: 0
      additionalProperties: false
    RollBack:
      type: object
      required:
      - version
      properties:
        version:
          type: string
      additionalProperties: false
    Rollout:
      allOf:
      - $ref: '#/components/schemas/RolloutState'
      - type: object
        required:
        - baseline
        - candidate
        properties:
          baseline:
            $ref: '#/components/schemas/RolloutSide'
          candidate:
            $ref: '#/components/schemas/RolloutSide'
    RolloutFigure:
      type: object
      required:
      - value
      - interval
      - count
      properties:
        value:
          type: number
          format: double
        interval:
          type: array
          items:
            type: number
            format: double
          description: At 95%, for a single look.
        count:
          type: integer
          minimum: 0
    RolloutSide:
      type: object
      description: Of the tasks that have completed or failed, counting only the first of each thread.
      required:
      - tasks
      properties:
        tasks:
          type: integer
          minimum: 0
        failure_rate:
          oneOf:
          - $ref: '#/components/schemas/RolloutFigure'
          - type: 'null'
        bad_feedback_rate:
          oneOf:
          - $ref: '#/components/schemas/RolloutFigure'
            description: Among those that have any.
          - type: 'null'
        tokens:
          oneOf:
          - $ref: '#/components/schemas/RolloutFigure'
            description: This and the cost are means over those that completed.
          - type: 'null'
        cost_micros:
          oneOf:
          - $ref: '#/components/schemas/RolloutFigure'
          - type: 'null'
    RolloutState:
      type: object
      required:
      - id
      - agent
      - version
      - baseline_version
      - share
      - status
      - started_at
      properties:
        id:
          type: string
          description: New whenever the share changes, since the comparison then starts again.
        agent:
          type: string
        version:
          type: string
          description: The candidate.
        baseline_version:
          type: string
        share:
          type: number
          format: double
        status:
          $ref: '#/components/schemas/RolloutStatus'
        reason:
          type:
          - string
          - 'null'
          description: Why it was rolled back.
        webhook:
          type:
          - string
          - 'null'
        started_at:
          $ref: '#/components/schemas/Time'
        ended_at:
          oneOf:
          - $ref: '#/components/schemas/Time'
          - type: 'null'
    RolloutStatus:
      anyOf:
      - type: string
        enum:
        - running
        - promoted
        - rolled_back
      - type: string
    Route:
      anyOf:
      - type: string
        enum:
        - planning
        - routine
        - recovery
        - forced_answer
        - fallback
      - type: string
      description: Why a request went to the model that it did.
    Rule:
      type: object
      required:
      - argument
      properties:
        argument:
          type: string
          description: A name at any depth, a path such as `order.id`, or `*` for every argument.
        pattern:
          type:
          - string
          - 'null'
        above:
          type:
          - number
          - 'null'
          format: double
        below:
          type:
          - number
          - 'null'
          format: double
        sum:
          type:
          - boolean
          - 'null'
          description: 'With `above` in `approve_when`, on a tool that is not `read`: `false` judges each call alone, and not the sum.'
    Schedule:
      allOf:
      - $ref: '#/components/schemas/ScheduleConfig'
      - type: object
        required:
        - id
        - source
        - created_at
        properties:
          id:
            type: string
          source:
            $ref: '#/components/schemas/Source'
          next_run_at:
            oneOf:
            - $ref: '#/components/schemas/Time'
              description: '`null` if it is paused, has had its last tick, or its key has been revoked.'
            - type: 'null'
          last_run_at:
            oneOf:
            - $ref: '#/components/schemas/Time'
              description: Its latest tick.
            - type: 'null'
          last_task_id:
            type:
            - string
            - 'null'
            description: The latest task that it made.
          last_error:
            oneOf:
            - $ref: '#/components/schemas/Failure'
              description: Why its latest tick made no task.
            - type: 'null'
          created_at:
            $ref: '#/components/schemas/Time'
    ScheduleConfig:
      type: object
      properties:
        cron:
          type:
          - string
          - 'null'
          description: Five fields, or six with seconds first.
        at:
          type:
          - string
          - 'null'
          description: Once, in place of `cron`. Without an offset it is read in `time_zone`.
        time_zone:
          type:
          - string
          - 'null'
          description: An IANA name. The default is UTC.
        missed:
          $ref: '#/components/schemas/MissedPolicy'
          description: The default is `"latest"`.
        overlap:
          $ref: '#/components/schemas/OverlapPolicy'
          description: The default is `"allow"`.
        paused:
          type: boolean
          description: The default is `false`.
        agent:
          type:
          - string
          - 'null'
        workflow:
          type:
          - string
          - 'null'
        input:
          oneOf:
          - $ref: '#/components/schemas/Input'
          - type: 'null'
        user:
          type:
          - string
          - 'null'
        thread_id:
          type:
          - string
          - 'null'
        metadata:
          type: object
          additionalProperties: {}
          propertyNames:
            type: string
          description: The default is `{}`.
        untrusted:
          type: boolean
          description: The default is `false`.
        budget:
          $ref: '#/components/schemas/Budget'
          description: The default is `{}`.
        output_schema:
          type:
          - object
          - 'null'
          additionalProperties: true
        webhook:
          type:
          - string
          - 'null'
    Scope:
      anyOf:
      - type: string
        enum:
        - read
        - run
        - approve
        - admin
      - type: string
    ScriptAdvanced:
      type: object
      required:
      - step
      - call_id
      - calls
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call_id:
          type: string
          description: The script's own call.
        calls:
          type: array
          items:
            $ref: '#/components/schemas/Call'
          description: Those that it has made since it last ran. They have yet to pass the gate.
    ScriptAdvancedEvent:
      type: object
      required:
      - step
      - call_id
      - calls
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call_id:
          type: string
          description: The script's own call.
        calls:
          type: array
          items:
            $ref: '#/components/schemas/Call'
          description: Those that it has made since it last ran. They have yet to pass the gate.
        type:
          type: string
          enum:
          - script.advanced
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ScriptCall:
      allOf:
      - $ref: '#/components/schemas/Call'
      - type: object
        required:
        - parent_call_id
        properties:
          parent_call_id:
            type: string
            description: The script's own call.
          result:
            oneOf:
            - $ref: '#/components/schemas/CallResult'
            - type: 'null'
    Secret:
      type: object
      required:
      - name
      - given_at
      properties:
        name:
          type: string
          description: '`SERVER.oauth` for the tokens of a sign-in.'
        given_at:
          $ref: '#/components/schemas/Time'
        expires_at:
          oneOf:
          - $ref: '#/components/schemas/Time'
          - type: 'null'
    ServerSentEvent:
      type: object
      description: Each event of a stream.
      required:
      - event
      - data
      properties:
        id:
          type:
          - string
          - 'null'
          description: Its `seq`. A delta has none.
        event:
          type: string
          description: Its `type`.
        data:
          type: string
          description: An `EventData` or a `DeltaData`, as JSON.
    Source:
      anyOf:
      - type: string
        enum:
        - config
        - api
      - type: string
      description: Where an agent or a schedule was defined.
    Stage:
      type: object
      description: A stage of a workflow.
      required:
      - id
      - status
      - started_at
      - duration_ms
      - calls
      properties:
        id:
          type: string
        status:
          $ref: '#/components/schemas/StageStatus'
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        started_at:
          $ref: '#/components/schemas/Time'
        duration_ms:
          type: integer
          format: int64
          minimum: 0
        calls:
          type: array
          items:
            $ref: '#/components/schemas/StageCall'
          description: One for each attempt at each item.
    StageCall:
      allOf:
      - $ref: '#/components/schemas/Call'
      - type: object
        required:
        - index
        - attempt
        properties:
          index:
            type: integer
            minimum: 0
          attempt:
            type: integer
            format: int64
            minimum: 0
            maximum: 4294967295
          result:
            oneOf:
            - $ref: '#/components/schemas/CallResult'
            - type: 'null'
          script_calls:
            type: array
            items:
              $ref: '#/components/schemas/ScriptCall'
            description: Those that it made, if it is a script.
    StageCalled:
      type: object
      required:
      - stage
      - index
      - attempt
      - call
      properties:
        stage:
          type: string
        index:
          type: integer
          description: The item's position, from 0.
          minimum: 0
        attempt:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call:
          $ref: '#/components/schemas/Call'
          description: It has yet to pass the gate.
    StageCalledEvent:
      type: object
      required:
      - stage
      - index
      - attempt
      - call
      - type
      - seq
      - at
      - task_id
      properties:
        stage:
          type: string
        index:
          type: integer
          description: The item's position, from 0.
          minimum: 0
        attempt:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call:
          $ref: '#/components/schemas/Call'
          description: It has yet to pass the gate.
        type:
          type: string
          enum:
          - stage.called
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    StageCompletedEvent:
      type: object
      required:
      - stage
      - status
      - type
      - seq
      - at
      - task_id
      properties:
        stage:
          type: string
        status:
          $ref: '#/components/schemas/StageStatus'
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        type:
          type: string
          enum:
          - stage.completed
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    StageStartedEvent:
      type: object
      required:
      - stage
      - type
      - seq
      - at
      - task_id
      properties:
        stage:
          type: string
        items:
          type:
          - array
          - 'null'
          items: {}
          description: What `for_each` gave.
        type:
          type: string
          enum:
          - stage.started
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    StageStatus:
      anyOf:
      - type: string
        enum:
        - running
        - completed
        - skipped
        - failed
        - stopped
      - type: string
    StartRollout:
      type: object
      required:
      - version
      - share
      properties:
        version:
          type: string
          description: The candidate. If it is the current version, the one before it becomes current again, as the baseline.
        share:
          type: number
          format: double
          description: Of new threads, and of tasks outside any. With 0 or 1 there is nothing to compare, so it is never rolled back by itself.
          maximum: 1
          minimum: 0
        webhook:
          type:
          - string
          - 'null'
          description: It is told when the rollout ends.
      additionalProperties: false
    StatsLine:
      type: object
      description: The tasks of one agent that were created in one stretch of time.
      required:
      - at
      - agent
      - tasks
      - completed
      - failed
      - cancelled
      - looped_tasks
      - tool_calls
      - tool_errors
      - cost_micros
      - unpriced_tasks
      properties:
        at:
          $ref: '#/components/schemas/Time'
          description: When the stretch begins.
        agent:
          type: string
        tasks:
          type: integer
          format: int64
        completed:
          type: integer
          format: int64
        failed:
          type: integer
          format: int64
        cancelled:
          type: integer
          format: int64
        looped_tasks:
          type: integer
          format: int64
          description: Tasks in which the loop guard stepped in.
        tool_calls:
          type: integer
          format: int64
        tool_errors:
          type: integer
          format: int64
        cost_micros:
          type: integer
          format: int64
          description: |-
            Without that of their children, which count under their own agents, of the steps that a fork copied, and of
            `unpriced_tasks`.
        unpriced_tasks:
          type: integer
          format: int64
          description: Tasks whose cost is not known, since a model that they used has no `price`.
    Step:
      allOf:
      - $ref: '#/components/schemas/StepUsage'
      - type: object
        required:
        - task_id
        - step
        - model
        - route
        - attempts
        - input_messages_count
        - duration_ms
        - model_response
        - tool_results
        - tool_result_summary
        properties:
          task_id:
            type: string
          step:
            type: integer
            format: int64
            minimum: 0
            maximum: 4294967295
          model:
            type: string
          route:
            $ref: '#/components/schemas/Route'
            description: Why that model.
          attempts:
            type: integer
            format: int64
            description: Requests made for this step, counting the one that succeeded.
            minimum: 0
            maximum: 4294967295
          input_messages_count:
            type: integer
            minimum: 0
          duration_ms:
            type: integer
            format: int64
            description: From the step's first request to its last result.
            minimum: 0
          model_response:
            $ref: '#/components/schemas/ModelResponse'
          tool_results:
            type: array
            items:
              $ref: '#/components/schemas/CallResult'
            description: In call order.
          tool_result_summary:
            type: string
          script_calls:
            type: array
            items:
              $ref: '#/components/schemas/ScriptCall'
            description: Those that its scripts made, in order.
          withdrawn:
            oneOf:
            - $ref: '#/components/schemas/Guard'
              description: The check that took the reply back, if one did. None of its calls ran.
            - type: 'null'
    StepUsage:
      allOf:
      - $ref: '#/components/schemas/Tokens'
      - type: object
        properties:
          cost_micros:
            type:
            - integer
            - 'null'
            format: int64
            description: Millionths of the currency unit; `null` if a model has no price.
            minimum: 0
          estimated:
            type: boolean
            description: Set if a provider reported no usage, so that some of these figures are our estimate.
    StopReason:
      anyOf:
      - type: string
        enum:
        - answered
        - loop
        - max_steps
        - budget
        - model_error
        - invalid_output
        - stage_failed
        - tools_unavailable
        - stalled
        - cancelled
      - type: string
    SummaryCall:
      type: object
      description: What the journal keeps of the call.
      required:
      - model
      - usage
      - duration_ms
      properties:
        model:
          type: string
        usage:
          $ref: '#/components/schemas/StepUsage'
        duration_ms:
          type: integer
          format: int64
          minimum: 0
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
    Task:
      type: object
      required:
      - id
      - agent
      - agent_version
      - status
      - input
      - output
      - partial_results
      - required_actions
      - unknown_calls
      - usage
      - metadata
      - created_at
      - updated_at
      properties:
        id:
          type: string
        agent:
          type: string
          description: For a workflow, its name.
        workflow:
          type:
          - string
          - 'null'
        agent_version:
          type: string
          description: A hash of the prompt, tools, model settings and limits that the task runs with.
        status:
          $ref: '#/components/schemas/TaskStatus'
        stop_reason:
          oneOf:
          - $ref: '#/components/schemas/StopReason'
          - type: 'null'
        input:
          $ref: '#/components/schemas/Input'
        output:
          description: The answer, once the task has completed.
        citations:
          type: array
          items:
            $ref: '#/components/schemas/Citation'
          description: The passages of a knowledge base that the answer rests on.
        dropped_citations:
          type: array
          items:
            type: string
          description: Marks that named a passage which was not shown, or quoted words that it lacks. They are not in `output`.
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        partial_results:
          type: array
          items:
            $ref: '#/components/schemas/PartialResult'
          description: The last successful calls of a task that failed.
        required_actions:
          type: array
          items:
            $ref: '#/components/schemas/Action'
        pending:
          type: array
          items:
            $ref: '#/components/schemas/PendingSignal'
          description: Messages and cancels that it has yet to take up. Only `GET /v1/tasks/{id}` has them.
        unknown_calls:
          type: array
          items:
            $ref: '#/components/schemas/UnknownCall'
          description: Calls that may or may not have taken effect.
        feedback:
          type: array
          items:
            $ref: '#/components/schemas/Feedback'
          description: The latest from each source.
        usage:
          $ref: '#/components/schemas/Usage'
        plan:
          oneOf:
          - $ref: '#/components/schemas/Plan'
            description: The latest that the model made with `update_plan`.
          - type: 'null'
        user:
          type:
          - string
          - 'null'
        thread_id:
          type:
          - string
          - 'null'
        parent_id:
          type:
          - string
          - 'null'
          description: The task that started this one.
        batch_id:
          type:
          - string
          - 'null'
          description: The batch of which it is a row.
        forked_from:
          oneOf:
          - $ref: '#/components/schemas/Fork'
          - type: 'null'
        webhook:
          type:
          - string
          - 'null'
        metadata:
          type: object
          additionalProperties: {}
          propertyNames:
            type: string
        created_at:
          $ref: '#/components/schemas/Time'
        updated_at:
          $ref: '#/components/schemas/Time'
          description: The time of the latest event.
    TaskCancelRequestedEvent:
      type: object
      required:
      - type
      - seq
      - at
      - task_id
      properties:
        type:
          type: string
          enum:
          - task.cancel_requested
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    TaskCancelledEvent:
      type: object
      required:
      - stop_reason
      - type
      - seq
      - at
      - task_id
      properties:
        stop_reason:
          $ref: '#/components/schemas/StopReason'
        output: {}
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        partial_results:
          type: array
          items:
            $ref: '#/components/schemas/PartialResult'
          description: The last successful calls of a task that failed, so that its work is not lost.
        citations:
          type: array
          items:
            $ref: '#/components/schemas/Citation'
        dropped_citations:
          type: array
          items:
            type: string
          description: The marks that the model made up.
        type:
          type: string
          enum:
          - task.cancelled
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    TaskCompletedEvent:
      type: object
      required:
      - stop_reason
      - type
      - seq
      - at
      - task_id
      properties:
        stop_reason:
          $ref: '#/components/schemas/StopReason'
        output: {}
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        partial_results:
          type: array
          items:
            $ref: '#/components/schemas/PartialResult'
          description: The last successful calls of a task that failed, so that its work is not lost.
        citations:
          type: array
          items:
            $ref: '#/components/schemas/Citation'
        dropped_citations:
          type: array
          items:
            type: string
          description: The marks that the model made up.
        type:
          type: string
          enum:
          - task.completed
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    TaskCreated:
      type: object
      required:
      - agent
      - agent_version
      - input
      properties:
        agent:
          type: string
          description: For a workflow, its name.
        agent_version:
          type: string
        input:
          $ref: '#/components/schemas/Input'
        workflow:
          type:
          - string
          - 'null'
        user:
          type:
          - string
          - 'null'
        thread_id:
          type:
          - string
          - 'null'
        time_zone:
          type:
          - string
          - 'null'
          description: The IANA zone in which the model is told the date.
        turn:
          type: integer
          format: int64
          description: Its place in the thread, from 1.
          minimum: 0
          maximum: 4294967295
        parent_id:
          type:
          - string
          - 'null'
          description: The task that started this one.
        parent_call:
          oneOf:
          - $ref: '#/components/schemas/ParentCall'
            description: Set if that task waits for this one.
          - type: 'null'
        webhook:
          type:
          - string
          - 'null'
          description: Whom to tell when the task ends or needs an action.
        forked_from:
          oneOf:
          - $ref: '#/components/schemas/Fork'
          - type: 'null'
        metadata:
          type: object
          additionalProperties: {}
          propertyNames:
            type: string
        files:
          type: array
          items:
            $ref: '#/components/schemas/File'
        untrusted:
          type: boolean
        budget:
          $ref: '#/components/schemas/Budget'
          description: As the request gave it. The agent's own budget applies as well.
        outage_seconds:
          type:
          - integer
          - 'null'
          format: int64
          description: How long it waits for a model that is down. The default is an hour.
          minimum: 0
          maximum: 4294967295
        output_schema:
          type:
          - object
          - 'null'
          additionalProperties: true
        instructions:
          type: string
          description: What the caller adds to the agent's instructions.
        sampling:
          type: object
          description: Added to each request, under the model's own `extra_body`.
          additionalProperties: true
        max_output_tokens:
          type:
          - integer
          - 'null'
          format: int64
          description: It can only lower the model's.
          minimum: 0
          maximum: 4294967295
    TaskCreatedEvent:
      type: object
      required:
      - agent
      - agent_version
      - input
      - type
      - seq
      - at
      - task_id
      properties:
        agent:
          type: string
          description: For a workflow, its name.
        agent_version:
          type: string
        input:
          $ref: '#/components/schemas/Input'
        workflow:
          type:
          - string
          - 'null'
        user:
          type:
          - string
          - 'null'
        thread_id:
          type:
          - string
          - 'null'
        time_zone:
          type:
          - string
          - 'null'
          description: The IANA zone in which the model is told the date.
        turn:
          type: integer
          format: int64
          description: Its place in the thread, from 1.
          minimum: 0
          maximum: 4294967295
        parent_id:
          type:
          - string
          - 'null'
          description: The task that started this one.
        parent_call:
          oneOf:
          - $ref: '#/components/schemas/ParentCall'
            description: Set if that task waits for this one.
          - type: 'null'
        webhook:
          type:
          - string
          - 'null'
          description: Whom to tell when the task ends or needs an action.
        forked_from:
          oneOf:
          - $ref: '#/components/schemas/Fork'
          - type: 'null'
        metadata:
          type: object
          additionalProperties: {}
          propertyNames:
            type: string
        files:
          type: array
          items:
            $ref: '#/components/schemas/File'
        untrusted:
          type: boolean
        budget:
          $ref: '#/components/schemas/Budget'
          description: As the request gave it. The agent's own budget applies as well.
        outage_seconds:
          type:
          - integer
          - 'null'
          format: int64
          description: How long it waits for a model that is down. The default is an hour.
          minimum: 0
          maximum: 4294967295
        output_schema:
          type:
          - object
          - 'null'
          additionalProperties: true
        instructions:
          type: string
          description: What the caller adds to the agent's instructions.
        sampling:
          type: object
          description: Added to each request, under the model's own `extra_body`.
          additionalProperties: true
        max_output_tokens:
          type:
          - integer
          - 'null'
          format: int64
          description: It can only lower the model's.
          minimum: 0
          maximum: 4294967295
        type:
          type: string
          enum:
          - task.created
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    TaskEnded:
      type: object
      required:
      - stop_reason
      properties:
        stop_reason:
          $ref: '#/components/schemas/StopReason'
        output: {}
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        partial_results:
          type: array
          items:
            $ref: '#/components/schemas/PartialResult'
          description: The last successful calls of a task that failed, so that its work is not lost.
        citations:
          type: array
          items:
            $ref: '#/components/schemas/Citation'
        dropped_citations:
          type: array
          items:
            type: string
          description: The marks that the model made up.
    TaskFailedEvent:
      type: object
      required:
      - stop_reason
      - type
      - seq
      - at
      - task_id
      properties:
        stop_reason:
          $ref: '#/components/schemas/StopReason'
        output: {}
        error:
          oneOf:
          - $ref: '#/components/schemas/Failure'
          - type: 'null'
        partial_results:
          type: array
          items:
            $ref: '#/components/schemas/PartialResult'
          description: The last successful calls of a task that failed, so that its work is not lost.
        citations:
          type: array
          items:
            $ref: '#/components/schemas/Citation'
        dropped_citations:
          type: array
          items:
            type: string
          description: The marks that the model made up.
        type:
          type: string
          enum:
          - task.failed
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    TaskNews:
      type: object
      required:
      - task_id
      - seq
      - tenant
      - agent
      - metadata
      - status
      properties:
        task_id:
          type: string
        seq:
          type: integer
          format: int64
          description: The event's, by which a task's deliveries can be put in order.
        tenant:
          type: string
        agent:
          type: string
        workflow:
          type:
          - string
          - 'null'
        user:
          type:
          - string
          - 'null'
        thread_id:
          type:
          - string
          - 'null'
        metadata:
          type: object
          additionalProperties: {}
          propertyNames:
            type: string
        status:
          $ref: '#/components/schemas/TaskStatus'
    TaskRestoredEvent:
      type: object
      required:
      - type
      - seq
      - at
      - task_id
      properties:
        type:
          type: string
          enum:
          - task.restored
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: The task comes from a backup, so it may have got further than its journal says.
    TaskResumedEvent:
      type: object
      required:
      - type
      - seq
      - at
      - task_id
      properties:
        type:
          type: string
          enum:
          - task.resumed
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: A worker took the task up again, after a wait, a restart or the loss of a node.
    TaskRetriedEvent:
      type: object
      required:
      - type
      - seq
      - at
      - task_id
      properties:
        type:
          type: string
          enum:
          - task.retried
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: The task had failed, and goes on from there.
    TaskStartedEvent:
      type: object
      required:
      - type
      - seq
      - at
      - task_id
      properties:
        type:
          type: string
          enum:
          - task.started
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    TaskStatus:
      anyOf:
      - type: string
        enum:
        - queued
        - running
        - waiting
        - completed
        - failed
        - cancelled
      - type: string
    Thread:
      type: object
      required:
      - id
      - turns
      - created_at
      - updated_at
      properties:
        id:
          type: string
        user:
          type:
          - string
          - 'null'
        turns:
          type: integer
          format: int64
          description: How many tasks it has had.
          minimum: 0
          maximum: 4294967295
        last_task_id:
          type:
          - string
          - 'null'
        created_at:
          $ref: '#/components/schemas/Time'
        updated_at:
          $ref: '#/components/schemas/Time'
          description: When one of its tasks last began or ended.
    ThreadDetail:
      allOf:
      - $ref: '#/components/schemas/Thread'
      - type: object
        required:
        - messages
        properties:
          messages:
            type: array
            items:
              $ref: '#/components/schemas/TraceMessage'
            description: |-
              What is still in the model's view. `GET /v1/tasks?thread_id=` has every input and output. An end user
              gets the inputs and answers of the latest 100 tasks instead.
    ThreadSummary:
      allOf:
      - $ref: '#/components/schemas/Thread'
      - type: object
        required:
        - agent
        - title
        properties:
          agent:
            type: string
            description: That of its first task.
          title:
            type: string
            description: The first 500 characters of its first input.
      description: A thread in a list, with enough to tell it from the others.
    Time:
      type: string
      format: date-time
    Tokens:
      type: object
      required:
      - prompt_tokens
      - completion_tokens
      - cached_tokens
      properties:
        prompt_tokens:
          type: integer
          format: int64
          description: All input, whether cached or not.
          minimum: 0
        completion_tokens:
          type: integer
          format: int64
          description: All output, reasoning included.
          minimum: 0
        cached_tokens:
          type: integer
          format: int64
          description: The part of the input that was read from the provider's cache.
          minimum: 0
        cache_write_tokens:
          type: integer
          format: int64
          description: The part of the input that was written to the provider's cache.
          minimum: 0
        reasoning_tokens:
          type: integer
          format: int64
          description: The part of the output that was reasoning.
          minimum: 0
    Tool:
      type: object
      description: Its fields mean what the config's keys of those names do.
      required:
      - name
      - description
      - parameters
      - effect
      - approval
      - trusted
      - repeatable
      - pin
      - deny
      - approve_when
      - client
      properties:
        name:
          type: string
        description:
          type: string
        parameters:
          type: object
          additionalProperties: true
        effect:
          $ref: '#/components/schemas/Effect'
        approval:
          $ref: '#/components/schemas/Approval'
        trusted:
          type: boolean
        repeatable:
          type: boolean
        pin:
          type: boolean
        deny:
          type: array
          items:
            $ref: '#/components/schemas/Rule'
        approve_when:
          type: array
          items:
            $ref: '#/components/schemas/Rule'
        client:
          type: boolean
          description: Whether the caller runs it, and posts its result.
        agent:
          type:
          - string
          - 'null'
          description: The agent that carries its calls out, if one does.
    ToolCompleted:
      type: object
      required:
      - step
      - call_id
      - tool
      - envelope
      - duration_ms
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call_id:
          type: string
        tool:
          type: string
        envelope:
          $ref: '#/components/schemas/Envelope'
        duration_ms:
          type: integer
          format: int64
          minimum: 0
        child_id:
          type:
          - string
          - 'null'
        parent_call_id:
          type:
          - string
          - 'null'
          description: The script that made the call, if one did.
    ToolCompletedEvent:
      type: object
      required:
      - step
      - call_id
      - tool
      - envelope
      - duration_ms
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call_id:
          type: string
        tool:
          type: string
        envelope:
          $ref: '#/components/schemas/Envelope'
        duration_ms:
          type: integer
          format: int64
          minimum: 0
        child_id:
          type:
          - string
          - 'null'
        parent_call_id:
          type:
          - string
          - 'null'
          description: The script that made the call, if one did.
        type:
          type: string
          enum:
          - tool.completed
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ToolRetryingEvent:
      type: object
      required:
      - step
      - call_id
      - tool
      - reason
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call_id:
          type: string
        tool:
          type: string
        reason:
          type: string
        type:
          type: string
          enum:
          - tool.retrying
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: No verdict came back, and the tool is safe to run again.
    ToolStartedEvent:
      type: object
      required:
      - step
      - call_id
      - tool
      - arguments
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call_id:
          type: string
        parent_call_id:
          type:
          - string
          - 'null'
          description: The script that made the call, if one did.
        tool:
          type: string
        arguments: {}
        child_id:
          type:
          - string
          - 'null'
          description: The task that carries the call out, if a sub-agent does.
        budget:
          $ref: '#/components/schemas/Budget'
          description: That task's share of this one's budget.
        type:
          type: string
          enum:
          - tool.started
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
    ToolWaitingEvent:
      type: object
      required:
      - step
      - call_id
      - tool
      - reason
      - retry_at
      - until
      - type
      - seq
      - at
      - task_id
      properties:
        step:
          type: integer
          format: int64
          minimum: 0
          maximum: 4294967295
        call_id:
          type: string
        tool:
          type: string
        reason:
          type: string
        retry_at:
          $ref: '#/components/schemas/Time'
        until:
          $ref: '#/components/schemas/Time'
        type:
          type: string
          enum:
          - tool.waiting
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: The call's server is down, so the task gives up its worker and tries again. It gives up at `until`.
    ToolsRequestedEvent:
      type: object
      required:
      - call_id
      - server
      - type
      - seq
      - at
      - task_id
      properties:
        call_id:
          type: string
        server:
          type: string
        type:
          type: string
          enum:
          - tools.requested
        seq:
          type: integer
          format: int64
        at:
          $ref: '#/components/schemas/Time'
        task_id:
          type: string
      description: The task asks an MCP server for its tools, by a call of its own.
    Trace:
      type: object
      required:
      - task
      - steps
      - messages
      - diagnosis
      properties:
        task:
          $ref: '#/components/schemas/Task'
        steps:
          type: array
          items:
            $ref: '#/components/schemas/Step'
        stages:
          type: array
          items:
            $ref: '#/components/schemas/Stage'
          description: Of a workflow, which has no steps.
        messages:
          type: array
          items:
            $ref: '#/components/schemas/TraceMessage'
          description: The conversation as the model last saw it.
        diagnosis:
          type: array
          items:
            $ref: '#/components/schemas/Diagnosis'
          description: Rules of thumb, which may change between releases.
    TraceCall:
      type: object
      required:
      - id
      - name
      - arguments
      properties:
        id:
          type: string
        name:
          type: string
        arguments: {}
    TraceMessage:
      oneOf:
      - type: object
        required:
        - content
        - role
        properties:
          content:
            type: string
          role:
            type: string
            enum:
            - system
      - type: object
        required:
        - content
        - role
        properties:
          content:
            $ref: '#/components/schemas/Input'
          role:
            type: string
            enum:
            - user
      - type: object
        required:
        - content
        - tool_calls
        - role
        properties:
          content:
            type: string
          tool_calls:
            type: array
            items:
              $ref: '#/components/schemas/TraceCall'
          role:
            type: string
            enum:
            - assistant
      - type: object
        required:
        - tool_call_id
        - content
        - role
        properties:
          tool_call_id:
            type: string
          content:
            type: string
          role:
            type: string
            enum:
            - tool
      description: A message as the model saw it. Call ids are the model's own.
    UnknownCall:
      type: object
      description: A call that may or may not have taken effect.
      required:
      - call_id
      - tool
      properties:
        call_id:
          type: string
        tool:
          type: string
    UpdateBatch:
      type: object
      description: What is left out stays as it is.
      properties:
        budget:
          oneOf:
          - $ref: '#/components/schemas/Budget'
            description: '`tokens` and `cost` for all its rows together, or `{}` for none. The batch pauses when it is used.'
            properties:
              tokens:
                minimum: 1
              cost:
                exclusiveMinimum: 0
                maximum: 1000000000.0
              seconds:
                exclusiveMinimum: 0
                maximum: 1000000000.0
            additionalProperties: false
          - type: 'null'
        sample:
          type:
          - integer
          - 'null'
          format: int64
          description: It pauses after this many rows. 0 is none.
          minimum: 0
        concurrency:
          type:
          - integer
          - 'null'
          format: int64
          description: How many rows run at once, from 1 to 1000. The default is 32.
          minimum: 1
          maximum: 1000
      additionalProperties: false
    UpdateDocument:
      type: object
      description: What is left out stays as it is.
      properties:
        readers:
          type:
          - array
          - 'null'
          items:
            type: string
            pattern: ^(user|group):[^\x00-\x1f\x7f-\x9f]{1,256}$
          description: '`user:NAME` and `group:NAME`, or `null` for all.'
          maxItems: 1000
        metadata:
          type:
          - object
          - 'null'
          additionalProperties:
            maxLength: 512
            pattern: ^[^\x00]*$
          propertyNames:
            type: string
            minLength: 1
            maxLength: 64
            pattern: ^[^\x00-\x1f\x7f-\x9f]*$
          maxProperties: 32
      additionalProperties: false
    UpdateMemory:
      type: object
      properties:
        text:
          type:
          - string
          - 'null'
          maxLength: 2000
          pattern: ^[^\x00]*[^\x00\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000][^\x00]*$
        tags:
          type:
          - array
          - 'null'
          items:
            type: string
            maxLength: 64
            pattern: ^[^\x00-\x1f\x7f-\x9f]*[^\x00-\x1f\x7f-\x9f\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000][^\x00-\x1f\x7f-\x9f]*$
          maxItems: 8
        untrusted:
          type:
          - boolean
          - 'null'
        if_updated_at:
          oneOf:
          - $ref: '#/components/schemas/Time'
            description: The `updated_at` that you read. If the memory has been changed since, the answer is 409.
          - type: 'null'
      additionalProperties: false
    UploadForm:
      type: object
      required:
      - file
      properties:
        file:
          type: string
          format: binary
    Usage:
      allOf:
      - $ref: '#/components/schemas/StepUsage'
      - type: object
        required:
        - steps
        properties:
          steps:
            type: integer
            format: int64
            minimum: 0
            maximum: 4294967295
    UsageLine:
      type: object
      description: One group's totals. What it is not grouped by is `null`.
      required:
      - id
      - steps
      - prompt_tokens
      - completion_tokens
      - cached_tokens
      properties:
        id:
          type: string
          description: To pass as `after`.
        day:
          type:
          - string
          - 'null'
          description: In UTC.
        agent:
          type:
          - string
          - 'null'
        model:
          type:
          - string
          - 'null'
        user:
          type:
          - string
          - 'null'
        steps:
          type: integer
          format: int64
        prompt_tokens:
          type: integer
          format: int64
        completion_tokens:
          type: integer
          format: int64
        cached_tokens:
          type: integer
          format: int64
        cost_micros:
          type:
          - integer
          - 'null'
          format: int64
          description: '`null` if any of the steps had no price.'
    VersionChange:
      type: object
      required:
      - field
      - from
      - to
      properties:
        field:
          type: string
          description: A key of the definition, `tools.NAME` for a tool's own settings, or `model_settings`.
        from: {}
        to: {}
    WebhookBody_ActionNews:
      type: object
      required:
      - type
      - timestamp
      - data
      properties:
        type:
          type: string
        timestamp:
          $ref: '#/components/schemas/Time'
        data:
          allOf:
          - $ref: '#/components/schemas/TaskNews'
          - type: object
            required:
            - action
            properties:
              action:
                $ref: '#/components/schemas/Action'
    WebhookBody_Batch:
      type: object
      required:
      - type
      - timestamp
      - data
      properties:
        type:
          type: string
        timestamp:
          $ref: '#/components/schemas/Time'
        data:
          type: object
          required:
          - id
          - agent
          - agent_version
          - status
          - counts
          - usage
          - budget
          - concurrency
          - columns
          - notes
          - metadata
          - created_at
          - updated_at
          properties:
            id:
              type: string
            agent:
              type: string
              description: For a workflow, its name.
            agent_version:
              type: string
              description: The one that was current when the batch was made. Each row runs with the one that is current when it starts.
            status:
              $ref: '#/components/schemas/BatchStatus'
            pause_reason:
              oneOf:
              - $ref: '#/components/schemas/Failure'
                description: Why it has paused by itself.
              - type: 'null'
            counts:
              $ref: '#/components/schemas/BatchCounts'
            usage:
              $ref: '#/components/schemas/BatchAmounts'
              description: Of the rows that have ended.
            estimate:
              oneOf:
              - $ref: '#/components/schemas/BatchEstimate'
                description: For the other rows, once some have ended.
              - type: 'null'
            budget:
              $ref: '#/components/schemas/Budget'
            sample:
              type:
              - integer
              - 'null'
              format: int64
              minimum: 0
            concurrency:
              type: integer
              format: int64
              minimum: 0
            columns:
              type: array
              items:
                type: string
              description: Those of its file.
            notes:
              type: array
              items:
                type: string
              description: What of its file was left out, or is in doubt.
            user:
              type:
              - string
              - 'null'
            metadata:
              type: object
              additionalProperties: {}
              propertyNames:
                type: string
            webhook:
              type:
              - string
              - 'null'
            created_at:
              $ref: '#/components/schemas/Time'
            updated_at:
              $ref: '#/components/schemas/Time'
    WebhookBody_EndingNews:
      type: object
      required:
      - type
      - timestamp
      - data
      properties:
        type:
          type: string
        timestamp:
          $ref: '#/components/schemas/Time'
        data:
          allOf:
          - $ref: '#/components/schemas/TaskNews'
          - type: object
            required:
            - stop_reason
            - output
            properties:
              stop_reason:
                $ref: '#/components/schemas/StopReason'
              output: {}
              error:
                oneOf:
                - $ref: '#/components/schemas/Failure'
                - type: 'null'
    WebhookBody_RolloutState:
      type: object
      required:
      - type
      - timestamp
      - data
      properties:
        type:
          type: string
        timestamp:
          $ref: '#/components/schemas/Time'
        data:
          type: object
          required:
          - id
          - agent
          - version
          - baseline_version
          - share
          - status
          - started_at
          properties:
            id:
              type: string
              description: New whenever the share changes, since the comparison then starts again.
            agent:
              type: string
            version:
              type: string
              description: The candidate.
            baseline_version:
              type: string
            share:
              type: number
              format: double
            status:
              $ref: '#/components/schemas/RolloutStatus'
            reason:
              type:
              - string
              - 'null'
              description: Why it was rolled back.
            webhook:
              type:
              - string
              - 'null'
            started_at:
              $ref: '#/components/schemas/Time'
            ended_at:
              oneOf:
              - $ref: '#/components/schemas/Time'
              - type: 'null'
    Workflow:
      type: object
      required:
      - name
      - version
      - description
      - stages
      properties:
        name:
          type: string
        version:
          type: string
          description: What a task started now gets as `agent_version`.
        description:
          type: string
        parameters:
          type:
          - object
          - 'null'
          description: What its input must match.
          additionalProperties: true
        stages:
          type: array
          items:
            $ref: '#/components/schemas/WorkflowStage'
    WorkflowStage:
      type: object
      required:
      - id
      - needs
      properties:
        id:
          type: string
        needs:
          type: array
          items:
            type: string
          description: Every stage that must end first, directly or not.
        tool:
          type:
          - string
          - 'null'
          description: One of these four is set.
        agent:
          type:
          - string
          - 'null'
        model:
          type:
          - string
          - 'null'
        script:
          type:
          - string
          - 'null'
  securitySchemes:
    key:
      type: http
      scheme: bearer
      description: Each route names the scope that it needs. `admin` includes the others.
    token:
      type: apiKey
      in: query
      name: token
      description: A task token, for that task's events alone
    user:
      type: http
      scheme: bearer
      description: A user token, or the application's own JWT. It reaches that user's tasks and threads alone, without tool payloads.
webhooks:
  action.required:
    post:
      description: Signed as a Standard Webhook, and sent at least once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookBody_ActionNews'
      responses:
        2XX:
          description: It is taken
        '410':
          description: The webhook is to be sent no more
  task.completed:
    post:
      description: Signed as a Standard Webhook, and sent at least once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookBody_EndingNews'
      responses:
        2XX:
          description: It is taken
        '410':
          description: The webhook is to be sent no more
  task.failed:
    post:
      description: Signed as a Standard Webhook, and sent at least once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookBody_EndingNews'
      responses:
        2XX:
          description: It is taken
        '410':
          description: The webhook is to be sent no more
  task.cancelled:
    post:
      description: Signed as a Standard Webhook, and sent at least once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookBody_EndingNews'
      responses:
        2XX:
          description: It is taken
        '410':
          description: The webhook is to be sent no more
  batch.paused:
    post:
      description: Signed as a Standard Webhook, and sent at least once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookBody_Batch'
      responses:
        2XX:
          description: It is taken
        '410':
          description: The webhook is to be sent no more
  batch.completed:
    post:
      description: Signed as a Standard Webhook, and sent at least once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookBody_Batch'
      responses:
        2XX:
          description: It is taken
        '410':
          description: The webhook is to be sent no more
  batch.cancelled:
    post:
      description: Signed as a Standard Webhook, and sent at least once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookBody_Batch'
      responses:
        2XX:
          description: It is taken
        '410':
          description: The webhook is to be sent no more
  rollout.promoted:
    post:
      description: Signed as a Standard Webhook, and sent at least once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookBody_RolloutState'
      responses:
        2XX:
          description: It is taken
        '410':
          description: The webhook is to be sent no more
  rollout.rolled_back:
    post:
      description: Signed as a Standard Webhook, and sent at least once.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WebhookBody_RolloutState'
      responses:
        2XX:
          description: It is taken
        '410':
          description: The webhook is to be sent no more
