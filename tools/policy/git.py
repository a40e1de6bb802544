"""The uses of git that only read."""

from .usage import Arguments, Depth, Reading, Usage

_DIFFS = Usage(
    "abpsuwzBCMRUWS:G:",
    "patch no-patch stat shortstat numstat compact-summary name-only name-status summary cached "
    "staged check color no-color word-diff unified diff-filter= find-renames no-renames exit-code "
    "quiet ignore-all-space ignore-space-change no-ext-diff merge-base relative function-context",
)
_COMMITS = Usage(
    "in:",
    "oneline graph all branches tags remotes decorate no-decorate abbrev-commit format pretty "
    "date= author= committer= grep= since= after= until= before= max-count= skip= reverse merges "
    "no-merges first-parent follow left-right count topo-order date-order",
)
_REFS = Usage("l", "list contains no-contains merged no-merged points-at= sort= format= no-color")
_SUMMARIES = "--stat --shortstat --numstat --compact-summary --name-only --name-status --quiet -s"
_PATCHES = "-p -u --patch -U --unified -W --function-context --word-diff --check"

# Their operands are revisions and paths, and they print no file's content.
_NAMES_ONLY = {
    "status": Usage("sbzunoal", "short branch porcelain untracked-files ignored long"),
    "ls-files": Usage(
        "cdmoistuz", "cached deleted modified others ignored stage exclude-standard error-unmatch"
    ),
    "ls-tree": Usage("dlrtz", "name-only long full-tree"),
    "rev-parse": Usage(
        "q", "abbrev-ref short verify show-toplevel show-prefix git-dir is-inside-work-tree"
    ),
    "rev-list": _COMMITS,
    "shortlog": Usage("ens", "all no-merges since= summary numbered email"),
    "describe": Usage(long="tags always long abbrev all contains dirty"),
    "merge-base": Usage(long="is-ancestor all"),
    "show-ref": Usage(long="heads tags verify"),
    "for-each-ref": _REFS + Usage(long="count="),
    "check-ignore": Usage("vq"),
    "count-objects": Usage("vH"),
}
_WITH_CONTENT = {
    **dict.fromkeys(["log", "show", "diff"], _DIFFS + _COMMITS),
    "blame": Usage("eflnswL:", "date= porcelain"),
    "cat-file": Usage("pts"),
    "grep": Usage("cEFhiIlLnPvwA:B:C:e:", "cached count line-number ignore-case name-only"),
}
# With an operand these create a name, unless a flag says to list.
_NAMED_REFS = {
    "branch": _REFS + Usage("arv", "all remotes verbose show-current"),
    "tag": _REFS + Usage("n"),
}
_LISTING_FLAGS = "-l --list --contains --no-contains --merged --no-merged"
# The only first operands with which these list, and do not change.
_LISTINGS = {
    "stash": ("list", "show"),
    "worktree": ("list",),
    "remote": ("", "get-url"),
    "reflog": ("", "show"),
    "submodule": ("status",),
}
_PLAIN_SETTINGS = "user.name user.email remote.origin.url core.autocrlf init.defaultBranch".split()
_VALUED_GLOBAL_FLAGS = ("-C", "-c", "--git-dir", "--work-tree", "--namespace")


def git_reading(words: list[str]) -> Reading | None:
    """Any other flag before the subcommand could change what runs."""
    match words:
        case ["--version"]:
            return Reading()
        case ["--no-pager", *rest]:
            return git_reading(rest)
        case ["config", name] | ["config", "--get", name] if name in _PLAIN_SETTINGS:
            return Reading(["."])
        case ["symbolic-ref", "HEAD"] | ["symbolic-ref", "--short", "HEAD"]:
            return Reading(["."])
        case [subcommand, *rest] if subcommand in _NAMES_ONLY:
            parsed = _NAMES_ONLY[subcommand].parse(rest)
            return parsed and _of_paths(parsed.operands, Depth.NAMES)
        case [subcommand, *rest] if subcommand in _WITH_CONTENT:
            parsed = _WITH_CONTENT[subcommand].parse(rest)
            return parsed and _of_content(subcommand, parsed)
        case [subcommand, *rest] if _only_lists(subcommand, rest):
            return Reading(["."])
        case _:
            return None


def without_global_flags(words: list[str]) -> list[str]:
    """From the subcommand on."""
    while words and words[0].startswith("-"):
        words = words[2:] if words[0] in _VALUED_GLOBAL_FLAGS else words[1:]
    return words


def _only_lists(subcommand: str, words: list[str]) -> bool:
    if subcommand in _NAMED_REFS and (parsed := _NAMED_REFS[subcommand].parse(words)):
        return not parsed.operands or parsed.has(_LISTING_FLAGS)
    if subcommand in _LISTINGS and (parsed := Usage("vn:", "verbose stat").parse(words)):
        return next(iter(parsed.operands), "") in _LISTINGS[subcommand]
    return False


def _of_content(subcommand: str, parsed: Arguments) -> Reading:
    operands = parsed.operands
    if subcommand == "blame":
        return _of_paths(operands, Depth.CONTENTS)
    if subcommand == "grep":
        return _of_paths(operands if parsed.has("-e") else operands[1:], Depth.HISTORY)
    is_brief = subcommand != "cat-file" and (subcommand == "log" or parsed.has(_SUMMARIES))
    shows = parsed.has(_PATCHES) or not is_brief or any(":" in word for word in operands)
    return _of_paths(operands, Depth.HISTORY if shows else Depth.NAMES)


def _of_paths(operands: list[str], depth: Depth) -> Reading:
    """A revision passes as a path that is not there. In `REV:PATH`, the path is judged."""
    paths = [word.rpartition(":")[2] or "." for word in operands]
    is_of_one_kind = len({":" in word for word in operands}) == 1
    return Reading([".", *paths], depth, limited_to=paths if is_of_one_kind else [])
