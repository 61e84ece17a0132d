//! The Python literals that a `.npy` header is made of.

/// Records nest far less deeply than this, and the parser's stack is not endless.
const DEEPEST: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) enum Literal {
    Text(String),
    /// It saturates.
    Number(usize),
    Flag(bool),
    /// A tuple or a list.
    Sequence(Vec<Literal>),
    Dict(Vec<(Literal, Literal)>),
}

impl Literal {
    pub fn parse(text: &str) -> Option<Self> {
        let mut parser = Parser(text);
        parser.value(0).filter(|_| parser.0.trim_start().is_empty())
    }

    /// The lengths, if this is a tuple of numbers.
    pub fn as_shape(&self) -> Option<Vec<usize>> {
        let Self::Sequence(items) = self else { return None };
        items.iter().map(|item| if let Self::Number(len) = *item { Some(len) } else { None }).collect()
    }
}

/// A shape as Python prints it.
pub(super) fn tuple(shape: &[usize]) -> String {
    let lens: Vec<String> = shape.iter().map(usize::to_string).collect();
    format!("({}{})", lens.join(", "), if shape.len() == 1 { "," } else { "" })
}

/// What is left of the text.
struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn value(&mut self, depth: usize) -> Option<Literal> {
        if depth > DEEPEST {
            return None;
        }
        for (open, close) in [("(", ")"), ("[", "]")] {
            if self.takes(open) {
                return self.list(close, |parser| parser.value(depth + 1)).map(Literal::Sequence);
            }
        }
        if self.takes("{") {
            let entry = |parser: &mut Self| {
                let key = parser.value(depth + 1).filter(|_| parser.takes(":"))?;
                Some((key, parser.value(depth + 1)?))
            };
            return self.list("}", entry).map(Literal::Dict);
        }
        for (word, flag) in [("True", true), ("False", false)] {
            if self.takes(word) {
                return Some(Literal::Flag(flag));
            }
        }
        self.number().map(Literal::Number).or_else(|| self.text().map(Literal::Text))
    }

    fn list<T>(&mut self, close: &str, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.takes(close) {
            items.push(item(self)?);
            if !self.takes(",") {
                return self.takes(close).then_some(items);
            }
        }
        Some(items)
    }

    /// Python 2 wrote an `L` after some.
    fn number(&mut self) -> Option<usize> {
        let text = self.0.trim_start();
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        self.0 = rest.strip_prefix('L').unwrap_or(rest);
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
    }

    /// Python 2 wrote a `u` before some. Escapes are left as they are, since no name that can match a Rust field has any.
    fn text(&mut self) -> Option<String> {
        self.takes("u");
        let quote = ["'", "\""].into_iter().find(|quote| self.takes(quote))?;
        let mut escaped = false;
        let len = self.0.find(|letter| {
            let ends = !escaped && quote.starts_with(letter);
            escaped = !escaped && letter == '\\';
            ends
        })?;
        let text = self.0[..len].to_owned();
        self.0 = &self.0[len + 1..];
        Some(text)
    }
}
