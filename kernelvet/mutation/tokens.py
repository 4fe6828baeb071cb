"""Just enough of C++ to find operands, statements and functions. The compiler refuses the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""(?P<skipped> //[^\n]* | /\*.*?\*/ )
      | ^[ \t]* \# (?: \\\n | [^\n] )*
      | "(?: \\. | [^"\\\n] )*" | '(?: \\. | [^'\\\n] )*'
      | \.?\d (?: [eEpP][-+] | [\w.'] )*
      | \w+
      | <<= | >>= | << | >> | -> | :: | \+\+ | -- | && | \|\| | [-+*/%&|^<>=!]= | \S""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_OPENERS = {")": "(", "]": "[", "}": "{"}
_JOINERS = (".", "->", "::")
_KEYWORDS = {"return", "if", "else", "while", "for", "do", "switch", "case", "const"}
_NOT_IN_A_TEMPLATE = {";", "{", "&&", "||", "?", ")", "]", "}", "<=", ">=", "=="}


@dataclass(frozen=True)
class Token:
    text: str
    start: int
    stop: int
    line: int


class Code:
    """A file's tokens, which are known by their positions. Ranges of them are inclusive."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens: list[Token] = []
        line, counted = 1, 0
        for match in _TOKEN.finditer(text):
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            if not match["skipped"]:
                self.tokens.append(Token(match[0].strip(), *match.span(), line))
        self.partner: dict[int, int] = {}  # of each bracket, those of templates too
        self._pair_brackets()
        self._pair_angles()

    def __getitem__(self, at: int) -> str:
        return self.tokens[at].text if 0 <= at < len(self.tokens) else ""

    def is_name(self, at: int) -> bool:
        return self[at].isidentifier() and self[at] not in _KEYWORDS

    def spelling(self, first: int, last: int) -> str:
        return self.text[self.tokens[first].start : self.tokens[last].stop]

    def _pair_brackets(self) -> None:
        opened: dict[str, list[int]] = {opener: [] for opener in _OPENERS.values()}
        for at, token in enumerate(self.tokens):
            if token.text in opened:
                opened[token.text].append(at)
            elif token.text in _OPENERS and (waiting := opened[_OPENERS[token.text]]):
                self.partner[at] = waiting.pop()
                self.partner[self.partner[at]] = at

    def _pair_angles(self) -> None:
        for first in range(len(self.tokens)):
            if self[first] != "<" or not self.is_name(first - 1):
                continue
            at, depth = first, 1
            while depth > 0 and self[at := at + 1] and self[at] not in _NOT_IN_A_TEMPLATE:
                depth += {"<": 1, ">": -1, ">>": -2}.get(self[at], 0)
                if self[at] in ("(", "["):
                    at = self.partner.get(at, at)
            if depth <= 0:
                self.partner[first] = at
                self.partner.setdefault(at, first)

    def statements(self) -> Iterator[range]:
        """Split at each semicolon, block and directive, so a `for` has three."""
        first = 0
        for at, token in enumerate(self.tokens):
            opens_a_block = token.text == "{" and self[at - 1] in (")", "else", "do", "const")
            if token.text == ";" or opens_a_block or token.text.startswith("#"):
                while self[first] == "}":
                    first += 1
                if first < at:
                    yield range(first, at)
                first = at + 1

    def functions(self) -> Iterator[tuple[range, range]]:
        """The parameters and the body of each outermost function."""
        at = 0
        while at < len(self.tokens):
            close = at - 1
            while self[close] in ("const", "noexcept"):
                close -= 1
            if self[at] == "{" and self[close] == ")" and close in self.partner:
                end = self.partner.get(at, len(self.tokens))
                yield range(self.partner[close] + 1, close), range(at + 1, end)
                at = end
            at += 1

    def operand_from(self, first: int) -> int | None:
        """The end of the operand that starts here, such as a.b[i], f<T>(x) or (T)x."""
        at = first
        if self[at] == "(" and at in self.partner:
            at = self.partner[at]
            if self.is_name(at + 1):
                return self.operand_from(at + 1)
        elif not (self.is_name(at) or self[at][:1].isdigit()):
            return None
        while True:
            if self[at + 1] in _JOINERS and self.is_name(at + 2):
                at += 2
            elif self[at + 1] in ("(", "[", "<", "{") and at + 1 in self.partner:
                at = self.partner[at + 1]
            else:
                return at

    def operand_to(self, last: int) -> int | None:
        """The start of the operand that ends here."""
        at = last
        while True:
            if self.partner.get(at, at) < at:
                at = self.partner[at]
                if not (self.is_name(at - 1) or self.partner.get(at - 1, at) < at - 1):
                    return at
                if self._ends_a_condition(at - 1):
                    return at
                at -= 1
            elif not (self.is_name(at) or self[at][:1].isdigit()):
                return None
            elif self[at - 1] in _JOINERS:
                at -= 2
            else:
                is_cast = self[at - 1] == ")" and not self._ends_a_condition(at - 1)
                return self.partner.get(at - 1, at) if is_cast else at

    def _ends_a_condition(self, at: int) -> bool:
        return self[at] == ")" and self[self.partner.get(at, 0) - 1] in _KEYWORDS
