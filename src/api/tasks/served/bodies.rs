//! The served fields of the events that have a type of their own in the journal.

use std::{collections::BTreeMap, num::NonZeroU32};

use dalsegno_core::{
    AuxCall, Budget, Call, ChildEnded, ContextCompacted, Decision, Digest, Ending, Envelope, Failure, FinishReason,
    Fork, Input, MemoryRecalled, MessageAnswered, ModelCompleted, ModelStarted, ParentCall, PartialResult, RawJson,
    RecalledMemory, Resolution, ResultSummarised, Route, Schema, Steering, StepUsage, StopReason, TaskSpec, TaskStatus,
    ToolCompleted, Trigger, UnknownCall,
    files::File,
    json::{Object, is_default},
    script::ScriptAdvanced,
    workflow::StageCalled,
};
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

/// Declares a served type, its name in `openapi.yaml`, and the stored type whose fields of the same names fill it.
/// After `=` stands the conversion for what an optional field holds.
macro_rules! served {
    ($($served:ident as $schema:ident from $stored:ident {
        always { $($(#[$always_meta:meta])* $always:ident: $always_type:ty,)* }
        unless_default { $($(#[$other_meta:meta])* $other:ident: $other_type:ty $(= $convert:path)?,)* }
    })*) => {$(
        #[derive(PartialEq, Serialize, ToSchema)]
        #[schema(as = $schema)]
        pub struct $served {
            $($(#[$always_meta])* pub $always: $always_type,)*
            $($(#[$other_meta])* #[serde(default, skip_serializing_if = "is_default")] pub $other: $other_type,)*
        }

        impl From<$stored> for $served {
            fn from(stored: $stored) -> Self {
                Self { $($always: stored.$always.into(),)* $($other: stored.$other $(.map($convert))?,)* }
            }
        }
    )*};
}

served! {
    ServedTaskCreated as TaskCreated from TaskSpec {
        always {
            /// For a workflow, its name.
            agent: String,
            agent_version: String,
            input: Input,
        }
        unless_default {
            workflow: Option<String>,
            user: Option<String>,
            thread_id: Option<String>,
            /// The IANA zone in which the model is told the date.
            time_zone: Option<String>,
            /// Its place in the thread, from 1.
            turn: u32,
            /// The task that started this one.
            parent_id: Option<String>,
            /// Set if that task waits for this one.
            parent_call: Option<ServedParentCall> = ServedParentCall::from,
            /// Whom to tell when the task ends or needs an action.
            webhook: Option<String>,
            forked_from: Option<Fork>,
            metadata: BTreeMap<String, Value>,
            files: Vec<File>,
            untrusted: bool,
            /// As the request gave it. The agent's own budget applies as well.
            budget: Budget,
            /// How long it waits for a model that is down. The default is an hour.
            outage_seconds: Option<u32>,
            #[schema(value_type = Option<Object>)]
            output_schema: Option<Schema>,
            /// What the caller adds to the agent's instructions.
            instructions: String,
            /// Added to each request, under the model's own `extra_body`.
            #[schema(value_type = Object)]
            sampling: Object,
            /// It can only lower the model's.
            #[schema(value_type = Option<u32>)]
            max_output_tokens: Option<NonZeroU32>,
        }
    }

    ServedParentCall as ParentCall from ParentCall {
        always {
            call_id: String,
            /// 1 for a child of a task that has no parent.
            depth: u32,
        }
        unless_default {
            /// Whether it descends from a fork, and so asks before every write.
            in_fork: bool,
        }
    }

    ServedModelStarted as ModelStarted from ModelStarted {
        always {
            step: u32,
            attempt: u32,
            model: String,
            route: Route,
            input_messages_count: usize,
            /// The request is not stored. It is rebuilt from the journal and checked against this.
            request_hash: String,
        }
        unless_default {}
    }

    ServedModelCompleted as ModelCompleted from ModelCompleted {
        always {
            step: u32,
            /// The model's name in the config.
            model: String,
            usage: StepUsage,
            duration_ms: u64,
        }
        unless_default { content: String, thinking: String, tool_calls: Vec<Call>, finish: FinishReason, }
    }

    ServedToolCompleted as ToolCompleted from ToolCompleted {
        always { step: u32, call_id: String, tool: String, envelope: Envelope, duration_ms: u64, }
        unless_default {
            child_id: Option<String>,
            /// The script that made the call, if one did.
            parent_call_id: Option<String>,
        }
    }

    ServedScriptAdvanced as ScriptAdvanced from ScriptAdvanced {
        always {
            step: u32,
            /// The script's own call.
            call_id: String,
            /// Those that it has made since it last ran. They have yet to pass the gate.
            calls: Vec<Call>,
        }
        unless_default {}
    }

    ServedChildEnded as ChildEnded from ChildEnded {
        always {
            call_id: String,
            child_id: String,
            status: TaskStatus,
            #[serde(flatten)]
            ending: ServedEnding,
            /// With that of its own children.
            usage: StepUsage,
            running_ms: u64,
        }
        unless_default { unknown_calls: Vec<UnknownCall>, untrusted: bool, }
    }

    ServedStageCalled as StageCalled from StageCalled {
        always {
            stage: String,
            /// The item's position, from 0.
            index: usize,
            attempt: u32,
            /// It has yet to pass the gate.
            call: Call,
        }
        unless_default {}
    }

    ServedResultSummarised as ResultSummarised from ResultSummarised {
        always { step: u32, call_id: String, #[serde(flatten)] aux: AuxCall, }
        unless_default {
            /// What the model is shown instead. Absent if no summary came, so that the head and tail stay.
            envelope: Option<Envelope>,
        }
    }

    ServedContextCompacted as ContextCompacted from ContextCompacted {
        always {
            step: u32,
            trigger: Trigger,
            dropped_messages: usize,
            /// The latest ones, which stay as they were. So does the goal.
            kept_messages: usize,
            /// The oldest task of the thread that any of those belongs to.
            first_turn: u32,
            #[serde(flatten)]
            digest: Digest,
            /// What the model is shown in place of the dropped messages.
            notice: String,
            tainted: bool,
        }
        unless_default { summariser: Option<AuxCall>, }
    }

    ServedMemoryRecalled as MemoryRecalled from MemoryRecalled {
        always {
            /// Best first, without those that the thread already has in view.
            memories: Vec<RecalledMemory>,
        }
        unless_default {
            /// What the model is shown, if there are any.
            notice: Option<String>,
            /// Why the search went by keywords alone.
            warning: Option<String>,
        }
    }

    ServedMessageAdded as MessageAdded from Steering {
        always { input: Input, }
        unless_default { untrusted: bool, }
    }

    ServedMessageAnswered as MessageAnswered from MessageAnswered {
        always { step: u32, #[serde(flatten)] aux: AuxCall, }
        unless_default {
            /// For the user. There is none if the calls are withdrawn, since the next step answers then.
            content: Option<String>,
        }
    }

    ServedResolution as Resolution from Resolution {
        always { action_id: String, decision: Decision, }
        unless_default {
            arguments: Option<Value>,
            result: Option<Value>,
            reason: Option<String>,
            /// The id of the key that decided.
            decided_by: Option<String>,
            /// The person who decided, or else the name of that key.
            decided_by_name: Option<String>,
        }
    }

    ServedEnding as TaskEnded from Ending {
        always { stop_reason: StopReason, }
        unless_default {
            #[schema(value_type = Value)]
            output: RawJson,
            error: Option<Failure>,
            /// The last successful calls of a task that failed, so that its work is not lost.
            partial_results: Vec<PartialResult>,
            citations: Vec<dalsegno_core::Citation>,
            /// The marks that the model made up.
            dropped_citations: Vec<String>,
        }
    }
}
