//! Recognises, in English and Chinese, a reply that talks about a call in place of making it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::{ToolSpec, text::language::is_han};

/// A pattern for lower-case text. `\b` is made ASCII, which keeps it on the regex engine's fast path beside Chinese.
macro_rules! pattern {
    ($name:ident, $($piece:literal),+) => {
        static $name: LazyLock<Regex> =
            LazyLock::new(|| crate::pattern(&concat!($($piece),+).replace(r"\b", r"(?-u:\b)")));
    };
}

pattern!(
    ANNOUNCEMENT,
    r"\b(let me|let's|i'll|i will|i am going to|i'm going to|i need to) (now |first |just |quickly |go ahead and |need to )*",
    r"(check|look|search|fetch|retrieve|get|find|query|call|use|calculate|compute|try|proceed|process|submit|create|add|",
    r"book|send|place|order|refund|transfer|move|set|schedule|update|cancel)\b",
    r"|\b(one moment|hold on|please wait)\b",
    r"|(我来|让我|我将|我会|我先|我需要先?|我这就|我现在|正在)[^，。]{0,8}(查|搜|调用|计算|获取|提交|创建|添加|下单|处理|试)",
    r"|请?稍等|请稍候"
);
// Any of these makes an announcement a promise for later, or hands the turn to the user.
pattern!(
    HANDS_OVER,
    r"[?？]|\b(if|once|when|after|as soon as|unless|provide|tell me|let me know|confirm|give me|send me|share|later|",
    r"next time|from now on|going forward)\b|如果|如需|若|一旦|等您|等你|后|告诉我|告知|提供|确认|需要的话|下次"
);
pattern!(
    NOT_FOUND,
    r"\b(i|we) (couldn't|could not|can't|cannot|didn't|did not|wasn't able to|was unable to|am unable to) (find|locate|retrieve)\b",
    r"|没有?(能|有)?[找查]到|未能?[找查]到|[找查]不到"
);
pattern!(
    CANNOT,
    r"\b(don't|do not) have (direct |real-time )?(access|the ability|real-time|current|information)",
    r"|\b(can't|cannot|unable to|not able to) (access|check|look|provide|see|get)\b",
    r"|(无法|不能)(直接)?(访问|获取|查询|查看|提供)|没有(实时|权限)"
);
pattern!(
    LOOKED_UP,
    r"\bi('ve| have)? (just |now )?(looked up|checked|retrieved|fetched|searched)\b|(已经?|刚刚?)(为|帮)[您你]查|查询结果"
);
pattern!(
    ACTED,
    r"\b(i('ve| have)( just| now| successfully| also)?|(has|have) (now |successfully )?been( successfully)?) ",
    r"(refunded|sent|booked|created|added|scheduled|submitted|transferred|moved|placed|ordered|cancell?ed|deleted|",
    r"updated|saved|set|processed|issued|requested)\b",
    r"|已经?(成功|为[您你]|帮[您你])?(成功)?(退款|发送|预订|创建|新建|添加|安排|提交|转账|转入|转到|下单|取消|删除|更新|保存|设置|申请)"
);
pattern!(
    SAVED_FILE,
    r"(?:\b(?:i(?:'ve| have)?|(?:has|have) been) (?:\w+ )?(?:saved|written|exported)\b|已[^，。]{0,12}(?:保存|写入|导出))",
    r"[^。]*?([\w-]+\.(?:csv|tsv|xlsx|json|txt|md|html))\b"
);
pattern!(BY_THE_MODEL, r"\bi('ve| have)\b|successfully|已经?(成功|为[您你]|帮[您你])|我已");
pattern!(LACKS_DETAIL, r"\b(without|until|unless|yet)\b|没有[^，]*(号|名)|缺少");
pattern!(ABOUT_TOOLS, r"\b(tools?|functions?|can you do|how (do|would|can|to))\b|工具|函数|做些?什么");
pattern!(
    ASKS_FOR_DATA,
    r"\b(need to know|provide|tell me)( me with)? the current\b|(提供|告诉我|需要知道)[^，。]{0,8}(当前|目前|现在)的"
);
pattern!(PUTS_OFF, r"try again|retry|later|稍后|重试|再试");
pattern!(
    FAILURE,
    r"cannot|can't|could not|couldn't|unable|error|issue|need to know|please provide|无法|不能|错误|请提供"
);
pattern!(
    REPLACEMENT,
    r"(?:\buse|\btry|did you mean|instead|\bnow|请使用|请用|改为|改用|更名为)[^.。;；]*?([a-z-]*[0-9][0-9a-z-]*)"
);
pattern!(CONDITION, r"\b(if|unless|provided that|as long as)\b|如果|假如|要是|只要|若|除非|有没有[^。]*就");
// These are manners, or say what to do when the call itself fails.
pattern!(
    NO_CONDITION,
    r"\bif (that|this|not|so|possible|needed|necessary|you|it fails|it doesn't work)\b|如果(可以|方便|不行|失败|可能)|若干"
);
pattern!(ENGLISH_WORD, r"\b(the|is|are|was|has|have|you|your|and|for|of|to|it|in)\b");
pattern!(LANGUAGE_NAME, r"english|translat|英文|英语|英語|翻译|翻譯|译成|原文");

/// Words of tools' names that say nothing of what the tool is about.
const EMPTY_WORDS: [&str; 14] = [
    "get", "set", "add", "list", "read", "write", "run", "create", "update", "search", "find", "query", "value",
    "current",
];
const EMPTY_PAIRS: [&str; 10] = ["查询", "返回", "用户", "一个", "所有", "获取", "根据", "使用", "信息", "可以"];

fn folded(text: &str) -> String {
    text.to_lowercase().replace('’', "'")
}

fn sentences(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '。', '!', '！']).flat_map(|line| line.split(". ")).filter(|sentence| !sentence.trim().is_empty())
}

/// Whether the reply prints a call to one of these tools, tells the user to make one, or ends by announcing one.
pub fn announces_call(reply: &str, request: &str, tools: &[ToolSpec]) -> bool {
    let prints = |tool: &ToolSpec| {
        reply.match_indices(&tool.name).any(|(at, name)| {
            let (before, after) = (reply[..at].trim_end_matches(['"', '\'', ' ', ':']), &reply[at + name.len()..]);
            let is_json = before.ends_with("name") && (after.contains("arguments") || after.contains("parameters"));
            // Alone on its line. Within a sentence it is an explanation.
            let is_code = after.starts_with('(') && (before.is_empty() || before.ends_with('\n'));
            is_json || is_code
        })
    };
    if tools.iter().any(prints) {
        return true;
    }
    let reply = folded(reply);
    let last = sentences(&reply).last().unwrap_or_default();
    let recommends = |tool: &ToolSpec| {
        let name = tool.name.to_lowercase();
        ["use the `", "call the `", "调用 `", "使用 `"].iter().any(|verb| reply.contains(&format!("{verb}{name}`")))
    };
    ANNOUNCEMENT.is_match(last) && !HANDS_OVER.is_match(&reply)
        || tools.iter().any(recommends) && !reply.contains(['?', '？']) && !ABOUT_TOOLS.is_match(&folded(request))
}

/// Whether these arguments stand in the reply as JSON, after some prose.
pub fn prints_arguments(reply: &str, arguments: &Value) -> bool {
    let compact = |text: &str| text.replace(char::is_whitespace, "");
    !reply.starts_with(['{', '<', '`']) && compact(reply).contains(&compact(&arguments.to_string()))
}

/// For a reply that follows no call: whether it says that it searched in vain, or that it cannot do what a tool does.
pub fn gives_up(reply: &str, request: &str, tools: &[ToolSpec]) -> bool {
    let reply = folded(reply);
    let is_refusal = |sentence: &str| {
        let is_about_a_tool = || concerns_a_tool(request, tools) || concerns_a_tool(sentence, tools);
        CANNOT.is_match(sentence) && !LACKS_DETAIL.is_match(sentence) && is_about_a_tool()
    };
    let has_searched = NOT_FOUND.is_match(&reply) && !ABOUT_TOOLS.is_match(&reply);
    has_searched || !reply.contains(['?', '？']) && sentences(&reply).any(is_refusal)
}

/// For a reply that follows no write: whether it says that something was done.
pub fn reports_action(reply: &str, request: &str, tools: &[ToolSpec], has_called: bool) -> bool {
    let reply = folded(reply);
    if !has_called && LOOKED_UP.is_match(&reply) && concerns_a_tool(request, tools) {
        return true;
    }
    let writes: Vec<_> = tools.iter().filter(|tool| tool.acts_outside()).cloned().collect();
    // After a read, "it has been refunded" may be what the result said. And "I've added a title" may be about a draft.
    let is_claim = |sentence: &str| {
        ACTED.is_match(sentence)
            && (!has_called || BY_THE_MODEL.is_match(sentence))
            && concerns_a_tool(sentence, &writes)
    };
    sentences(&reply).any(is_claim)
}

/// The files that the reply says it has saved. A Chinese name comes with the words before it, since no space sets it off.
pub fn saved_files(reply: &str) -> Vec<String> {
    sentences(&folded(reply)).filter_map(|sentence| Some(SAVED_FILE.captures(sentence)?[1].to_owned())).collect()
}

/// Whether the text shares a word with a tool's name, or two Chinese characters with its description.
pub fn concerns_a_tool(text: &str, tools: &[ToolSpec]) -> bool {
    let text = text.to_lowercase();
    tools.iter().any(|tool| {
        let (name, letters) = (tool.name.to_lowercase(), tool.description.chars().collect::<Vec<_>>());
        let mut words = name.split(['_', '-']).filter(|word| word.len() > 2 && !EMPTY_WORDS.contains(word));
        let mut pairs = letters.windows(2).filter(|pair| pair.iter().copied().all(is_han)).map(String::from_iter);
        words.any(|word| text.contains(word.trim_end_matches('s')))
            || pairs.any(|pair| !EMPTY_PAIRS.contains(&&*pair) && text.contains(&pair))
    })
}

/// Names, code and figures are the same in every language.
pub fn is_english_prose(text: &str) -> bool {
    !text.contains("```") && ENGLISH_WORD.find_iter(&text.to_lowercase()).nth(1).is_some()
}

pub fn names_a_language(text: &str) -> bool {
    LANGUAGE_NAME.is_match(&text.to_lowercase())
}

/// Whether the reply leaves it to the user to try again.
pub fn puts_off(reply: &str) -> bool {
    PUTS_OFF.is_match(&folded(reply))
}

/// Whether the reply asks the user how things stand, which is what a tool is for.
pub fn asks_for_data(reply: &str) -> bool {
    ASKS_FOR_DATA.is_match(&folded(reply))
}

pub fn sets_condition(request: &str) -> bool {
    CONDITION.is_match(&NO_CONDITION.replace_all(&folded(request), ""))
}

pub fn is_failure(reply: &str) -> bool {
    FAILURE.is_match(&folded(reply))
}

/// Whether an error says which id or number to use in place of the call's.
pub fn names_replacement(error: &str, arguments: &Value) -> bool {
    let (error, arguments) = (folded(error), folded(&arguments.to_string()));
    REPLACEMENT.captures(&error).is_some_and(|found| !arguments.contains(&found[1]))
}
