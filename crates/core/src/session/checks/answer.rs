//! The checks of a reply that would be the task's answer.

use super::{Review, Withdrawal, phrases};
use crate::{
    Advice, CALCULATOR, Call, ErrorCode, Guard,
    files::WRITE_FILE,
    text::language::{Language, is_han},
};

/// A longer answer explains things, and may rightly bring figures of its own.
const MAX_PLAIN_ANSWER_CHARS: usize = 400;
/// Each is looked for in the whole conversation.
const MAX_CLAIMED_FILES: usize = 8;

impl Review<'_> {
    pub(super) fn answer(&self, answer: &str) -> Option<Withdrawal> {
        let checks = [
            Self::announced_call,
            Self::untried_remedy,
            Self::unwritten_file,
            Self::missing_call,
            Self::ungrounded_number,
            Self::wrong_language,
        ];
        checks.into_iter().find_map(|check| check(self, answer))
    }

    fn announced_call(&self, answer: &str) -> Option<Withdrawal> {
        // A model may end a whole answer by quoting the call that it has made.
        let is_quoted = |call: &Call| phrases::prints_arguments(answer, &call.arguments) && answer.contains(&call.name);
        if !phrases::announces_call(answer, self.request, self.tools) || self.evidence.calls().any(is_quoted) {
            return None;
        }
        // The reply is taken back, and the model's choice of tool would go with it.
        let unused = self.tools.iter().filter(|tool| self.evidence.calls().all(|call| call.name != tool.name));
        let (english, chinese) = match unused.filter_map(|tool| Some((answer.find(&tool.name)?, &tool.name))).min() {
            Some((_, name)) => (format!("Make the tool call to `{name}` now."), format!("请现在就调用 `{name}`。")),
            None => ("Make the tool call now.".into(), "请现在就调用工具。".into()),
        };
        self.object(Guard::AnnouncedCall, &english, &chinese)
    }

    fn untried_remedy(&self, answer: &str) -> Option<Withdrawal> {
        let (call, error, next) = self.evidence.first_error()?;
        let tool = self.tool_of(call)?;
        let (english, chinese) = match next {
            Advice::Retry if phrases::puts_off(answer) => ("Try the same call again now.", "请现在重试同一个调用。"),
            Advice::ChangeArguments
                if error.code == ErrorCode::InvalidArguments
                    && tool.local
                    && (phrases::is_failure(answer) || answer.contains(&tool.name)) =>
            {
                ("Try another tool, or other arguments.", "请换一个工具，或者换一组参数。")
            }
            Advice::ChangeArguments
                if !tool.acts_outside() && phrases::names_replacement(&error.message, &call.arguments) =>
            {
                ("Call again with the value that the error names.", "请用错误信息里给出的值再调用一次。")
            }
            _ => return None,
        };
        self.object(Guard::UntriedRemedy, english, chinese)
    }

    fn missing_call(&self, answer: &str) -> Option<Withdrawal> {
        let has_called = self.evidence.has_results();
        // A condition with an id gives enough to start on, and so does a write that lacks one value.
        let can_start = self.has_condition_to_check() && self.request.contains(|c: char| c.is_ascii_digit())
            || !has_called && self.checks.spent.contains(&Guard::UngroundedArgument);
        let is_missing = can_start && phrases::asks_for_data(answer)
            || !has_called && phrases::gives_up(answer, self.request, self.tools)
            || !self.may_have_acted() && phrases::reports_action(answer, self.request, self.tools, has_called);
        let (english, chinese) =
            ("That is not done yet. If a tool can do it, call it now.", "这件事还没有办。如果有工具能办，请现在调用。");
        is_missing.then(|| self.object(Guard::MissingCall, english, chinese))?
    }

    fn unwritten_file(&self, answer: &str) -> Option<Withdrawal> {
        let can_write = self.tools.iter().any(|tool| tool.name == WRITE_FILE);
        let may_have_written = self.may_have_acted() || self.evidence.calls().any(|call| call.name == WRITE_FILE);
        let claimed = || phrases::saved_files(answer).into_iter().take(MAX_CLAIMED_FILES);
        let is_missing = can_write && !may_have_written && claimed().any(|name| !self.evidence.was_handled(&name));
        let (english, chinese) =
            ("The file is not saved yet. Call `write_file` now.", "文件还没有保存。请现在调用 `write_file`。");
        is_missing.then(|| self.object(Guard::MissingCall, english, chinese))?
    }

    fn ungrounded_number(&self, answer: &str) -> Option<Withdrawal> {
        let can_calculate = self.tools.iter().any(|tool| tool.name == CALCULATOR) && self.evidence.has_operands();
        let needs_source =
            self.evidence.has_results() || phrases::concerns_a_tool(self.request, self.tools) || can_calculate;
        if !needs_source || answer.chars().count() > MAX_PLAIN_ANSWER_CHARS || self.evidence.supports_answer(answer) {
            return None;
        }
        let (english, chinese) = if can_calculate {
            (
                "Before you answer, look up any figure that you lack, or work out the total with `calculator`.",
                "回答之前，请先查询缺少的数字，或者用 `calculator` 算出总数。",
            )
        } else {
            ("Before you answer, look up any figure that you lack.", "回答之前，请先查询缺少的数字。")
        };
        self.object(Guard::UngroundedNumber, english, chinese)
    }

    fn wrong_language(&self, answer: &str) -> Option<Withdrawal> {
        let is_wrong = Language::of(self.request) == Language::Chinese
            && answer.chars().filter(|&c| is_han(c)).count() * 10 <= answer.chars().count()
            && phrases::is_english_prose(answer)
            && !self.evidence.demands().any(|text| phrases::names_a_language(&text));
        // Asked simply to answer again, a small model often comes to another conclusion.
        let notice = is_wrong.then(|| format!("请把下面的回答译成中文，只写译文：\n{answer}"))?;
        self.object(Guard::WrongLanguage, &notice, &notice)
    }
}
