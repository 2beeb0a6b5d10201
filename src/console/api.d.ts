// The parts of openapi.yaml that the console reads.

declare namespace Api {
  type Scope = "read" | "run" | "approve" | "admin";
  type Page<T> = { data: T[]; has_more: boolean; warning?: string | null };
  type Failure = { code: string; message: string };
  type Settings = { needs_key: boolean; version: string };
  type Me = { tenant: string; scopes: Scope[]; operator: boolean };
  type Usage = {
    prompt_tokens: number;
    completion_tokens: number;
    cached_tokens: number;
    cost_micros?: number | null;
    estimated?: boolean;
  };
  type Plan = Partial<Record<"done" | "doing" | "todo" | "facts", string[]>>;
  type Fork = { task_id: string; after_step: number; copied_seq: number };
  type File = { id: string; name: string; bytes: number };
  type Thread = { id: string; user?: string | null; agent?: string; title?: string; turns: number; updated_at: string };
  type Feedback = { source: string; score: number; comment?: string; correction?: unknown };
  type Citation = { ref: number; document_id: string; name: string; page?: number | null; quote: string };
  type Schema = {
    type?: string;
    title?: string;
    description?: string;
    default?: unknown;
    enum?: unknown[];
    properties?: Record<string, Schema>;
    required?: string[];
  };

  type Task = {
    id: string;
    agent: string;
    workflow?: string | null;
    agent_version: string;
    status: string;
    stop_reason?: string | null;
    input: unknown;
    output: unknown;
    error?: Failure | null;
    partial_results: unknown[];
    required_actions: Action[];
    unknown_calls: { call_id: string; tool: string }[];
    usage: Usage & { steps: number };
    plan?: Plan | null;
    user?: string | null;
    thread_id?: string | null;
    parent_id?: string | null;
    forked_from?: Fork | null;
    batch_id?: string | null;
    pending?: ({ type: "cancel" } | { type: "message"; text: string })[];
    citations?: Citation[];
    feedback?: Feedback[];
    metadata: Record<string, unknown>;
    created_at: string;
    updated_at: string;
  };

  type Action = {
    id: string;
    type: string;
    call_id: string;
    tool: string;
    arguments: unknown;
    reason: string;
    expires_at: string;
    child_id?: string | null;
    parent_call_id?: string | null;
    question?: string;
    options?: string[];
    schema?: Schema;
    secret?: string;
    url?: string;
    origins?: Record<string, string>;
    origin_calls?: Record<string, string>;
  };
  type OpenAction = Action & { task_id: string; root_task_id: string; agent: string; user?: string | null; asked: string };
  type Resolution = { action_id: string; decision: string; arguments?: unknown; reason?: string; decided_by?: string; decided_by_name?: string };

  type Call = {
    id: string;
    name: string;
    arguments: unknown;
    raw_arguments?: string | null;
    repairs?: string[];
    problem?: string | null;
  };
  type Envelope = {
    status: string;
    fingerprint: string;
    result: unknown;
    error?: Failure | null;
    note?: string | null;
    cached_at?: string | null;
    edited_arguments?: unknown;
    untrusted?: boolean;
  };
  type Reply = { model: string; content?: string; thinking?: string; tool_calls?: Call[]; finish?: string };

  type EventFields = {
    "task.created": { input: unknown; files?: File[]; forked_from?: Fork | null };
    "child.ended": { call_id: string; child_id: string; status: string; usage: Usage; error?: Failure | null };
    "model.loading": { model: string; phase: string; done_bytes: number; total_bytes: number };
    "model.started": { step: number; attempt: number; model: string; route: string; input_messages_count: number };
    "model.delta": { step: number; text: string; replace?: boolean };
    "model.retrying": { step: number; model: string; error: Failure; delay_ms: number; fallback?: string };
    "model.waiting": { model: string; error: Failure };
    "model.interrupted": { step: number; usage: Usage };
    "model.completed": Reply & { step: number; usage: Usage };
    "tool.started": { call_id: string; child_id?: string };
    "tool.retrying": { tool: string; reason: string };
    "tool.waiting": { tool: string; reason: string };
    "tool.completed": { call_id: string; envelope: Envelope; duration_ms: number };
    "script.advanced": { call_id: string; calls: Call[] };
    "result.summarised": { call_id: string; envelope?: Envelope | null; usage: Usage };
    "stage.started": { stage: string; items?: unknown[] };
    "stage.called": { stage: string; attempt: number; call: Call };
    "stage.completed": { stage: string; status: string; error?: Failure };
    "action.required": { action: Action };
    "action.resolved": Resolution;
    "guard.triggered": { guard: string; notice: string };
    "context.compacted": {
      dropped_messages: number;
      notice: string;
      summariser?: { usage: Usage; duration_ms: number } | null;
    };
    "memory.recalled": { memories: { text: string }[] };
    "message.added": { input: unknown };
    "message.answered": { content?: string; usage: Usage; duration_ms?: number };
    "task.restored": {};
    "task.retried": {};
    "permissions.tightened": { tools: { tool: string }[] };
    "task.cancel_requested": {};
    "task.completed": {};
    "task.failed": {};
    "task.cancelled": {};
  };
  /** A delta has neither `seq` nor `at`, and the console reads them only of the others. */
  type Event = { [T in keyof EventFields]: { type: T; seq: number; at: string } & EventFields[T] }[keyof EventFields];

  type DiagnosisCount = { agent: string; code: string; tasks: number; latest_task_id: string };
  type Diagnosis = { code: string; message: string; evidence: string[]; culprit: string; remedy: string; is_problem: boolean };
  type Message = { role: string; content: unknown; tool_calls?: { name: string; arguments: unknown }[] };
  type Trace = { messages: Message[]; diagnosis: Diagnosis[] };
  type Divergence = { step: number; kind: string; recorded: string; replayed: string; diff: string };
  type Replay = { identical: boolean; divergence?: Divergence | null; later_decision?: Divergence | null };

  type Agent = {
    name: string;
    description?: string;
    instructions?: string;
    model: string;
    fallback_models?: string[];
    routine_model?: string | null;
    tools?: string[];
    knowledge?: string[];
    memory?: boolean;
    max_steps?: number;
    version?: string | null;
    problem?: string | null;
    source: string;
  };
  type AgentVersion = {
    version: string;
    first_used_at: string;
    model: string;
    tools: string[];
    system_prompt: string;
    max_steps: number;
  };
  type AgentModel = { name: string; api: string; model: string };
  type VersionChange = { field: string; from: unknown; to: unknown };
  type RolloutSide = { tasks: number } & Partial<
    Record<"failure_rate" | "bad_feedback_rate" | "tokens" | "cost_micros", { value: number; interval: number[] } | null>
  >;
  type Rollout = {
    agent: string;
    version: string;
    baseline_version: string;
    share: number;
    status: string;
    reason?: string | null;
    webhook?: string | null;
    started_at: string;
    baseline: RolloutSide;
    candidate: RolloutSide;
  };
  type Tool = {
    name: string;
    description: string;
    parameters: unknown;
    effect: string;
    approval: string;
    approve_when?: unknown[];
  };
  type Stage = { id: string; needs: string[]; tool?: string | null; agent?: string | null; model?: string | null; script?: string | null };
  type Workflow = {
    name: string;
    version: string;
    description: string;
    parameters?: Schema | null;
    stages: Stage[];
  };
  type Catalog = { agents: Agent[]; workflows: Workflow[] };

  type KnowledgeBase = {
    name: string;
    description: string;
    trusted: boolean;
    indexing: boolean;
    documents: Record<"queued" | "ready" | "failed", number>;
  };
  type Document = {
    id: string;
    name: string;
    status: string;
    error?: string | null;
    problems: string[];
    readers?: string[] | null;
    bytes: number;
    passages: number;
    updated_at: string;
  };
  type Passage = { number: number; page?: number | null; section: string; text: string };
  type Passages = Page<Passage> & { base: string; name: string; quoted: number | null };
  type KnowledgeHit = Omit<Passage, "number"> & { document_id: string; name: string };

  type Budget = { tokens?: number | null; cost?: number | null };
  type BatchAmounts = { tokens: number; cost_micros?: number | null };
  type Batch = {
    id: string;
    agent: string;
    status: string;
    pause_reason?: Failure | null;
    counts: Record<"total" | "waiting" | "completed" | "failed" | "cancelled", number>;
    usage: BatchAmounts;
    estimate?: (BatchAmounts & { seconds: number }) | null;
    budget: Budget;
    notes: string[];
    metadata: Record<string, unknown>;
    created_at: string;
  };
  type BatchPreview = { columns: string[]; notes: string[]; total: number; rows: { cells: unknown[]; input: unknown }[] };

  type Counts = Record<
    "tasks" | "completed" | "failed" | "cancelled" | "looped_tasks" | "tool_calls" | "tool_errors" | "cost_micros" | "unpriced_tasks",
    number
  >;
  type Stat = Counts & { at: string; agent: string };
  type UsageLine = Usage & { id: string; steps: number; user?: string | null; agent?: string; model?: string };
  type Secret = { name: string; given_at: string; expires_at?: string | null };

  type Memory = {
    id: string;
    user: string;
    text: string;
    tags: string[];
    untrusted: boolean;
    task_id?: string | null;
    updated_at: string;
  };
  type Schedule = {
    id: string;
    source: string;
    cron?: string | null;
    at?: string | null;
    time_zone?: string | null;
    paused?: boolean;
    agent?: string | null;
    workflow?: string | null;
    input?: unknown;
    next_run_at?: string | null;
    last_run_at?: string | null;
    last_task_id?: string | null;
    last_error?: Failure | null;
  };
  type Delivery = {
    id: string;
    task_id: string;
    type: string;
    webhook: string;
    status: string;
    attempts: number;
    last_http_status?: number | null;
    last_error?: Failure | null;
    created_at: string;
  };
}
