//! The calculator's grammar, evaluated as it is read. Each method takes one level of precedence.

use dalsegno_sandbox::numerals;

use super::arithmetic::{Arithmetic, Computed, Number};

const MAX_NESTING: usize = 32;

pub fn evaluate(text: &str, arithmetic: &mut Arithmetic) -> Computed {
    let mut parser = Parser { rest: text, arithmetic, nesting: 0, in_list: false };
    let value = parser.sum()?;
    if parser.rest.trim().is_empty() { Ok(value) } else { Err(parser.expected("an operator")) }
}

struct Parser<'a> {
    rest: &'a str,
    arithmetic: &'a mut Arithmetic,
    nesting: usize,
    /// Whether a comma here could separate a function's arguments.
    in_list: bool,
}

impl<'a> Parser<'a> {
    fn sum(&mut self) -> Computed {
        let start = self.rest;
        let (mut left, is_percentage) = self.term()?;
        // In `1 - 10% - 5%`, the 1 stands for 100%.
        let is_of_percentages = is_percentage || start[..start.len() - self.rest.len()].trim() == "1";
        while let Some(operator) = self.take_any(&["+", "-"]) {
            let (mut right, is_percentage) = self.term()?;
            // As on a desk calculator, `100 + 10%` is 110. But `5% + 3%` is 8%.
            if is_percentage && !is_of_percentages {
                right = self.arithmetic.apply(&left, "*", &right)?;
            }
            left = self.arithmetic.apply(&left, operator, &right)?;
        }
        Ok(left)
    }

    /// A product, and whether it is a bare percentage.
    fn term(&mut self) -> Result<(Number, bool), String> {
        let start = self.rest;
        let value = self.product()?;
        let written = start[..start.len() - self.rest.len()].trim_matches([' ', '(', ')']);
        // Only a leading minus is a sign. `(200 - 10%)` is a difference, and no percentage.
        let is_number =
            |text: &str| text.trim_start_matches('-').chars().all(|c| c.is_ascii_digit() || " .,".contains(c));
        Ok((value, written.strip_suffix('%').is_some_and(is_number)))
    }

    fn product(&mut self) -> Computed {
        let mut left = self.signed()?;
        while let Some(operator) = self.take_any(&["*", "/", "%", "mod", "of"]) {
            let right = self.signed()?;
            left = match operator {
                "%" | "mod" => self.arithmetic.modulo(&left, &right)?,
                "of" => self.arithmetic.apply(&left, "*", &right)?,
                _ => self.arithmetic.apply(&left, operator, &right)?,
            };
        }
        Ok(left)
    }

    /// All recursion passes through here.
    fn signed(&mut self) -> Computed {
        if self.nesting > MAX_NESTING {
            return Err(format!("the expression nests over {MAX_NESTING} levels"));
        }
        self.nesting += 1;
        let value = match self.take_any(&["+", "-"]) {
            Some("-") => self.signed().and_then(|value| self.arithmetic.negate(&value)),
            Some(_) => self.signed(),
            None => self.power(),
        };
        self.nesting -= 1;
        value
    }

    fn power(&mut self) -> Computed {
        let base = self.suffixed()?;
        if !self.take("^") {
            return Ok(base);
        }
        let exponent = self.signed()?;
        self.arithmetic.power(&base, &exponent)
    }

    fn suffixed(&mut self) -> Computed {
        let mut value = self.operand()?;
        if self.take("!") {
            value = self.arithmetic.factorial(&value)?;
        }
        if !self.at_remainder() && self.take("%") {
            value = self.arithmetic.percent(&value)?;
        }
        Ok(value)
    }

    /// Tells `10 % 3` and `10 % -3` from `10% - 3` and `10% of 3`.
    fn at_remainder(&self) -> bool {
        let Some(after) = self.rest.trim_start().strip_prefix('%').map(str::trim_start) else { return false };
        let after = after.strip_prefix('-').filter(|_| self.rest.starts_with(' ')).unwrap_or(after);
        !after.starts_with("of") && after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '(' || c == '.')
    }

    fn operand(&mut self) -> Computed {
        self.rest = self.rest.trim_start();
        if self.take("(") {
            let value = self.bracketed(false)?;
            return self.close().map(|()| value);
        }
        if self.rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') {
            return self.number();
        }
        match self.take_while(|c| c.is_ascii_alphanumeric()) {
            "" => Err(self.expected("a number")),
            name if self.take("(") => self.call(name),
            name => self.arithmetic.constant(name),
        }
    }

    fn call(&mut self, name: &str) -> Computed {
        let takes_list = matches!(name, "log" | "max" | "min" | "pow" | "round");
        let mut arguments = vec![self.bracketed(takes_list)?];
        while self.take(",") {
            arguments.push(self.bracketed(takes_list)?);
        }
        self.close()?;
        self.arithmetic.call(name, &arguments)
    }

    fn bracketed(&mut self, in_list: bool) -> Computed {
        let outer = std::mem::replace(&mut self.in_list, in_list);
        let value = self.sum();
        self.in_list = outer;
        value
    }

    fn close(&mut self) -> Result<(), String> {
        if self.take(")") { Ok(()) } else { Err(self.expected("an operator or `)`")) }
    }

    fn number(&mut self) -> Computed {
        let start = self.rest;
        match numerals::grouped_length(start) {
            Some(length) if self.in_list => {
                let digits = &start[..length];
                return Err(format!(
                    "`{digits}` may be one number or several: drop the comma, or add a space after it"
                ));
            }
            Some(length) => self.rest = &start[length..],
            None => {}
        }
        self.take_while(|c| c.is_ascii_digit() || c == '.');
        let exponent = self.rest.strip_prefix('e').map(|rest| rest.strip_prefix(['+', '-']).unwrap_or(rest));
        if let Some(exponent) = exponent.filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit())) {
            self.rest = exponent.trim_start_matches(|c: char| c.is_ascii_digit());
        }
        Arithmetic::literal(&start[..start.len() - self.rest.len()].replace(',', ""))
    }

    fn take(&mut self, symbol: &str) -> bool {
        self.rest.trim_start().strip_prefix(symbol).map(|rest| self.rest = rest).is_some()
    }

    fn take_any(&mut self, symbols: &[&'static str]) -> Option<&'static str> {
        symbols.iter().copied().find(|symbol| self.take(symbol))
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !belongs(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    fn expected(&self, what: &str) -> String {
        match self.rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{}`", dalsegno_core::json::excerpt(rest, 20)),
        }
    }
}
