"""The programs that are known to do nothing but read, and with which arguments.

Each entry takes the arguments and gives what they would read, or None if they may do more.
"""

import re
from collections.abc import Callable

from .usage import Depth, Reading, Usage

Program = Callable[[list[str]], Reading | None]


def _paths(
    short: str = "",
    long: str = "",
    depth: Depth = Depth.CONTENTS,
    most: int | None = None,
    *,
    joins_values: bool = True,
) -> Program:
    """Every operand is a path that is read."""

    def read(words: list[str]) -> Reading | None:
        parsed = Usage(short, long, joins_values).parse(words)
        if parsed is None or len(parsed.operands) > (most or len(words)):
            return None
        return Reading(parsed.operands or (["."] if depth is Depth.NAMES else []), depth)

    return read


def _names(short: str = "", long: str = "") -> Program:
    return _paths(short, long, Depth.NAMES)


def _text(short: str = "", long: str = "", operand: str = r"(?s).*") -> Program:
    """No operand is a path."""

    def read(words: list[str]) -> Reading | None:
        parsed = Usage(short, long).parse(words)
        is_fine = parsed is not None and all(
            re.fullmatch(operand, word) for word in parsed.operands
        )
        return Reading() if is_fine else None

    return read


def _scripted(usage: Usage, script: str, given_by: str = "", recursive: str | None = "") -> Program:
    """The first operand is a pattern or a script, and the others are paths.

    `recursive` lists the flags that make it read whole folders; None if it always does.
    """

    def read(words: list[str]) -> Reading | None:
        if (parsed := usage.parse(words)) is None:
            return None
        scripts = [value for flag in given_by.split() for value in parsed.flags.get(flag, [])]
        paths = parsed.operands if scripts or parsed.has("--files") else parsed.operands[1:]
        if not all(re.fullmatch(script, text) for text in scripts or parsed.operands[:1]):
            return None
        if parsed.has("--files --version"):
            return Reading(paths or ["."])
        if recursive is None or parsed.has(recursive):
            return Reading(paths or ["."], Depth.TREE)
        return Reading(paths, Depth.CONTENTS)

    return read


def _version(words: list[str]) -> Reading | None:
    return Reading() if words in (["--version"], ["-V"]) else None


def _printf(words: list[str]) -> Reading | None:
    # -v and %n assign to a variable, and bash runs what it finds in an array's subscript.
    is_fine = words and not re.search(r"^-|%[^a-zA-Z%]*[hjlLtz]*n", words[0])
    return Reading() if is_fine else None


def _test(words: list[str]) -> Reading | None:
    known = set("-e -f -d -s -r -w -x -L -h -n -z -eq -ne -lt -le -gt -ge -a -o".split())
    flags = {word for word in words if word.startswith("-")}
    return Reading([word for word in words if word not in known]) if flags <= known else None


def _diff(words: list[str]) -> Reading | None:
    usage = Usage("abBciNqswyuU:", "brief unified color side-by-side ignore-all-space")
    parsed = usage.parse(words)  # not -r, which follows symlinks wherever they lead
    return parsed and Reading(parsed.operands, Depth.TREE)


_FIND_TESTS = set(
    "-name -iname -path -ipath -wholename -regex -iregex -regextype -type -maxdepth -mindepth "
    "-size -mtime -mmin -ctime -cmin -atime -perm -user -group -links -printf".split()
)
_FIND_WORDS = set(
    "( ) ! -not -a -and -o -or -print -print0 -ls -prune -empty -executable -readable -depth "
    "-quit -xdev".split()
)


def _find(words: list[str]) -> Reading | None:
    paths = []
    rest = words[::-1]
    while rest and not rest[-1].startswith("-") and rest[-1] not in _FIND_WORDS:
        paths.append(rest.pop())
    paths = paths or ["."]
    while rest:
        word = rest.pop()
        if word in _FIND_TESTS and rest:
            rest.pop()
        elif word == "-newer" and rest:
            paths.append(rest.pop())
        elif word not in _FIND_WORDS:
            return None
    return Reading(paths)


_ANYTHING = r"(?s).*"
_SED_ADDRESS = r"(?:\d+|\$|/(?:[^/\\\[\n]|\\.|\[[^/\]\[\n\\]+\])*/)"
_SED_SUBSTITUTION = "|".join(
    rf"s{d}(?:[^{d}\\\[\n]|\\.|\[[^{d}\]\[\n\\]+\])*{d}(?:[^{d}\\\n]|\\.)*{d}[gpI\d]*"
    for d in ("/", r"\|", "#")
)
_SED_COMMAND = (
    rf"(?:{_SED_ADDRESS}(?:,(?:{_SED_ADDRESS}|\+\d+))?)?!? ?(?:[pdq=]|{_SED_SUBSTITUTION})"
)
# Fields, counters and arithmetic: no call, pipe, redirection or getline can be spelled with these.
_AWK = (
    r"(?:\$?\d+|\$?(?:NR|NF|FNR)\b|\b(?:BEGIN|END|print|length|[a-z]|sum|total)\b"
    r'|(?:^|(?<=[~!&]) ?)/[\w .^$|*+-]+/|~|"[\w :,.-]*"|[ {};,+*=<>!-]|&&)*+'
)
_JQ = r"(?s)(?!.*(?:(?<![.\w])env\b|ENV|\b(?:import|include|modulemeta)\b)).*"
_SEARCH = Usage(
    "abcFhHilnoPqsvwxA:B:C:e:m:",
    "after-context= before-context= context= count files-with-matches files-without-match "
    "fixed-strings ignore-case invert-match line-number max-count= no-filename null only-matching "
    "quiet regexp= with-filename word-regexp",
)
_GREP = _SEARCH + Usage(
    "EGILrzZ",
    "color extended-regexp perl-regexp recursive include= exclude= exclude-dir= binary-files=",
)
_RIPGREP = _SEARCH + Usage(
    "INSUug:t:T:M:",
    "files glob= iglob= type= type-not= hidden no-ignore no-heading heading smart-case multiline "
    "color= version max-depth= max-columns= sort= json stats count-matches vimgrep",
)
_HEAD = _paths("qvc:n:", "lines= bytes= quiet")
_CHECKSUM = _paths("bt")

READERS: dict[str, Program] = {
    "ls": _names(
        "aAcCdFghiklmnopqrRsStuUvxX",
        "all almost-all color group-directories-first human-readable sort=",
    ),
    "tree": _paths(
        "aCdfFhiprsDL:I:P:", "dirsfirst gitignore noreport prune", Depth.NAMES, joins_values=False
    ),
    "du": _names("abchkmsxd:", "max-depth= exclude= apparent-size summarize human-readable"),
    "df": _names("hikT"),
    "stat": _names("tc:", "format= printf="),
    "realpath": _names("ems"),
    "readlink": _names("efm"),
    "find": _find,
    "test": _test,
    "file": _paths("bi", "brief mime mime-type"),
    "cat": _paths("AbeEnstTv", "number"),
    "tac": _paths(),
    "nl": _paths("b:n:s:v:w:"),
    "head": _HEAD,
    "tail": _HEAD,
    "wc": _paths("clLmw", "lines words bytes chars"),
    "sort": _paths("bdfghMnrRsuVk:t:", "numeric-sort reverse unique key= field-separator="),
    "uniq": _paths("cdiuf:s:", "count repeated unique", most=1),  # a second operand is written
    "xxd": _paths("pl:s:c:g:", most=1, joins_values=False),
    "od": _paths("abcdxvA:j:N:t:"),
    "hexdump": _paths("Ccvn:s:"),
    "cut": _paths("sb:c:d:f:", "delimiter= fields= characters= complement"),
    "paste": _paths("sd:"),
    "comm": _paths(),
    "cmp": _paths("bls"),
    "column": _paths("ts:"),
    "fold": _paths("sw:"),
    "rev": _paths(),
    "diff": _diff,
    **dict.fromkeys(["md5sum", "sha1sum", "sha256sum", "sha512sum", "cksum"], _CHECKSUM),
    **dict.fromkeys(
        ["grep", "egrep", "fgrep"], _scripted(_GREP, _ANYTHING, "-e --regexp", "-r --recursive")
    ),
    "rg": _scripted(_RIPGREP, _ANYTHING, "-e --regexp", recursive=None),
    "sed": _scripted(Usage("nEre:", "quiet"), rf"{_SED_COMMAND}(?:; ?{_SED_COMMAND})*;?", "-e"),
    "awk": _scripted(Usage("F:"), rf"(?!.*print.*>){_AWK}"),
    "jq": _scripted(Usage("cejrsSM", "raw-output compact-output sort-keys"), _JQ),
    "echo": lambda words: Reading(),
    "printf": _printf,
    "tr": _text("cds"),
    "seq": _text("ws:"),
    "sleep": _text(),
    "basename": _text("as:"),
    "dirname": _text(),
    "which": _text("a"),
    "type": _text("apt"),
    "command": lambda words: Reading() if words[:1] in (["-v"], ["-V"]) else None,
    "date": _text("uIR", "utc iso-8601", operand=r"\+.*"),  # any other operand sets the clock
    "uname": _text("amnoprsv"),
    "id": _text("gGnu"),
    "pwd": _text("LP"),
    "free": _text("bghkm"),
    **dict.fromkeys(
        ["whoami", "hostname", "nproc", "uptime", "true", "false", ":"], _text(operand="")
    ),
    "node": lambda words: Reading() if words in (["--version"], ["-v"]) else None,
    "set": lambda words: (
        Reading() if re.fullmatch(r"-[eux]*o pipefail|-[eux]+", " ".join(words)) else None
    ),
}
PROGRAMS = READERS | {
    # Not cargo, go or yarn: a file in the project can choose which program those really run.
    **dict.fromkeys("python python3 npm pip uv gcc clang cmake".split(), _version),
}
