//! What a column's name says of its numbers, in English and Chinese. Names are in lower case.

const CODES: [&str; 17] = [
    "id", "no", "nr", "code", "sku", "ref", "barcode", "phone", "account", "version", "section", "号", "码", "版本",
    "章节", "电话", "手机",
];
const PERIODS: [&str; 12] =
    ["date", "datum", "month", "period", "year", "quarter", "week", "日期", "月", "年", "期间", "季度"];
const RATES: [&str; 7] = ["price", "rate", "discount", "单价", "价格", "率", "折扣"];
const AMOUNTS: [&str; 24] = [
    "amount", "total", "sum", "cost", "fee", "shipping", "sales", "revenue", "budget", "salary", "count", "qty",
    "quantity", "额", "费", "计", "总", "数量", "销量", "收入", "成本", "预算", "工资", "人数",
];

fn has(name: &str, words: &[&str]) -> bool {
    let is_in = |word: &&str| {
        if word.is_ascii() {
            name.split(|c: char| !c.is_ascii_alphabetic()).any(|it| it == *word)
        } else {
            name.contains(word)
        }
    };
    words.iter().any(is_in)
}

pub fn is_amount(name: &str) -> bool {
    has(name, &AMOUNTS)
}

pub fn is_code(name: &str) -> bool {
    has(name, &CODES) && !is_amount(name)
}

/// Whether its value describes a row, and is not a share of some sum.
pub fn is_attribute(name: &str) -> bool {
    let is_per_unit = has(name, &["each", "per", "单位成本"]) || name.contains("unit cost");
    is_per_unit || (has(name, &CODES) || has(name, &PERIODS) || has(name, &RATES)) && !is_amount(name)
}

pub fn is_price_or_amount(name: &str) -> bool {
    is_amount(name) || has(name, &RATES)
}
