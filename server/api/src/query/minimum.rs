//! `minimum_should_match`: `3`, `-2`, `75%`, `-25%`, `3<90%` or `2<-25% 9<-3`.

use crate::{Json, Result};

/// Rules that say how many of a query's optional clauses have to match.
#[derive(Default)]
pub(super) struct Minimum(Vec<Rule>);

struct Rule {
    /// The rule holds for more clauses than this. Without a bound, it always does.
    above: Option<u32>,
    /// How many have to match or, if it is negative, how many need not.
    amount: i32,
    is_percent: bool,
}

impl Minimum {
    pub fn parse(json: &Json) -> Result<Self> {
        let text = json.text()?.split('<').map(str::trim).collect::<Vec<_>>().join("<");
        let rules: Option<Vec<_>> = text.split_whitespace().map(Rule::parse).collect();
        match rules {
            Some(rules) if rules.len() == 1 => Ok(Self(rules)),
            Some(rules) if !rules.is_empty() && rules.iter().all(|rule| rule.above.is_some()) => {
                Ok(Self(rules))
            }
            _ => Err(json.wrong("a number, a percentage, or rules such as \"2<-25% 9<-3\"")),
        }
    }

    /// How many of `clauses` have to match. It can be more than there are.
    pub fn of(&self, clauses: u32) -> u32 {
        if self.0.is_empty() {
            return 0;
        }
        let holding = self.0.iter().take_while(|rule| rule.above.is_none_or(|n| clauses > n));
        holding.last().map_or(clauses, |rule| {
            let (clauses, amount) = (i64::from(clauses), i64::from(rule.amount));
            let count = if rule.is_percent { clauses * amount / 100 } else { amount };
            let required = if amount < 0 { clauses + count } else { count };
            required.clamp(0, u32::MAX.into()) as u32
        })
    }
}

impl Rule {
    fn parse(text: &str) -> Option<Self> {
        let (above, amount) = match text.split_once('<') {
            Some((above, amount)) => (Some(above.parse().ok()?), amount),
            None => (None, text),
        };
        let percent = amount.strip_suffix('%');
        Some(Self {
            above,
            amount: percent.unwrap_or(amount).parse().ok()?,
            is_percent: percent.is_some(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(raw: &str) -> Result<Minimum> {
        Minimum::parse(&Json::parse("minimum_should_match", raw.as_bytes())?)
    }

    #[test]
    fn every_form_gives_its_count() {
        for (raw, expected) in [
            ("3", [3, 3, 3, 3]),
            ("-3", [0, 0, 2, 7]),
            (r#""75%""#, [1, 2, 3, 7]),
            (r#""-25%""#, [2, 3, 4, 8]),
            (r#""3<90%""#, [2, 3, 4, 9]),
            (r#"" 2 < -25%  9<-3""#, [2, 3, 4, 7]),
        ] {
            assert_eq!([2, 3, 5, 10].map(|clauses| parse(raw).unwrap().of(clauses)), expected);
        }
    }

    #[test]
    fn other_text_is_refused() {
        for raw in [r#""""#, r#""most""#, "1.5", r#""1 2""#, r#""2<""#, r#""1<2<3""#, "[1]"] {
            assert!(parse(raw).is_err(), "{raw}");
        }
    }
}
