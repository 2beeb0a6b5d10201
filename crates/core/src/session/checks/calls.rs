//! The checks of a reply that makes calls.

use super::{Review, Withdrawal, evidence::Scrutiny, phrases};
use crate::{Call, Guard, ToolSpec};

impl Review<'_> {
    pub(super) fn calls(&self, calls: &[Call]) -> Option<Withdrawal> {
        let calls = calls.iter().filter_map(|call| Some((call, self.tool_of(call)?)));
        let (writes, reads): (Vec<_>, Vec<_>) = calls.partition(|(_, tool)| tool.acts_outside());
        let outside = writes.iter().chain(reads.iter().filter(|(_, tool)| !tool.local));
        let unchecked = writes.first().and_then(|(_, tool)| self.unchecked_condition(tool));
        unchecked.or_else(|| outside.into_iter().find_map(|(call, tool)| self.ungrounded_argument(call, tool)))
    }

    pub(super) fn has_condition_to_check(&self) -> bool {
        let can_look = self.tools.iter().any(|tool| !tool.acts_outside() && !tool.local);
        can_look && !self.evidence.has_results() && phrases::sets_condition(self.request)
    }

    fn unchecked_condition(&self, ToolSpec { name, .. }: &ToolSpec) -> Option<Withdrawal> {
        if !self.has_condition_to_check() {
            return None;
        }
        self.object(
            Guard::UncheckedCondition,
            &format!("First look up whether the condition holds. Call `{name}` only if it does."),
            &format!("请先查询条件是否成立，成立才调用 `{name}`。"),
        )
    }

    fn ungrounded_argument(
        &self,
        call: &Call,
        tool @ ToolSpec { name, parameters, .. }: &ToolSpec,
    ) -> Option<Withdrawal> {
        if self.checks.doubted_calls.iter().any(|it| it.name == call.name && it.arguments == call.arguments) {
            return None;
        }
        let scrutiny = if tool.acts_outside() { Scrutiny::IdsAndAmounts } else { Scrutiny::LongIds };
        let argument = self.evidence.invented_argument(&call.arguments, parameters.json(), scrutiny)?;
        self.object(
            Guard::UngroundedArgument,
            &format!(
                "Before you call `{name}`, find its `{argument}`. Look it up if a tool can tell you, or else ask me."
            ),
            &format!("调用 `{name}` 之前，要先确定 `{argument}`。能用工具查到就先查询，否则请问我。"),
        )
    }
}
