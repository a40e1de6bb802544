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
_REFS = Usage(
    long="list contains no-contains merged no-merged points-at= sort= format= color no-color"
)
_SUMMARIES = (
    "--stat --shortstat --numstat --compact-summary --name-only --name-status --quiet -s --no-patch"
)
_PATCHES = "-p -u --patch -U --unified -W --function-context --word-diff --check -L"

# Subcommands whose operands are revisions and paths, and which print no file's content.
_NAMES_ONLY = {
    "status": Usage("sbuz", "short branch porcelain untracked-files ignored long"),
    "ls-files": Usage(
        "cdmoistuz", "cached deleted modified others ignored stage exclude-standard error-unmatch"
    ),
    "ls-tree": Usage("dlrtz", "name-only long full-tree"),
    "rev-parse": Usage(
        "q",
        "abbrev-ref short verify show-toplevel show-prefix git-dir is-inside-work-tree",
    ),
    "rev-list": _COMMITS,
    "shortlog": Usage("ens", "all no-merges since= summary numbered email"),
    "describe": Usage(long="tags always long abbrev all contains"),
    "merge-base": Usage(long="is-ancestor all"),
    "show-ref": Usage(long="heads tags verify"),
    "for-each-ref": _REFS + Usage(long="count="),
    "check-ignore": Usage("vq"),
    "count-objects": Usage("vH"),
}
# The only first operands with which these list, and do not change.
_LISTINGS = {
    "stash": ("list",),
    "worktree": ("list",),
    "remote": (None, "get-url"),
    "reflog": (None, "show"),
    "submodule": ("status",),
}
_PLAIN_SETTINGS = (
    "user.name",
    "user.email",
    "remote.origin.url",
    "core.autocrlf",
    "init.defaultBranch",
)


def git_reading(words: list[str]) -> Reading | None:
    """Any flag before the subcommand could change what runs, so only `--no-pager` is known."""
    if words == ["--version"]:
        return Reading()
    subcommand, *rest = words[words[:1] == ["--no-pager"] :] or [""]
    if subcommand in _NAMES_ONLY:
        return _paths(_NAMES_ONLY[subcommand].parse(rest), Depth.NAMES)
    if subcommand in _LISTINGS:
        parsed = Usage("vn:", "verbose").parse(rest)
        is_listing = parsed and next(iter(parsed.operands), None) in _LISTINGS[subcommand]
        return Reading(["."]) if is_listing else None
    if subcommand in ("branch", "tag"):
        parsed = (
            _REFS
            + Usage(
                "l" + ("arv" if subcommand == "branch" else "n"), "all remotes verbose show-current"
            )
        ).parse(rest)
        lists = "-l --list --contains --no-contains --merged --no-merged"
        return Reading(["."]) if parsed and (not parsed.operands or parsed.has(lists)) else None
    if subcommand == "config":
        return (
            Reading(["."])
            if rest[rest[:1] == ["--get"] :] in [[name] for name in _PLAIN_SETTINGS]
            else None
        )
    return _showing_content(subcommand, rest)


def _showing_content(subcommand: str, words: list[str]) -> Reading | None:
    match subcommand:
        case "log" | "show" | "diff":
            if (parsed := (_DIFFS + _COMMITS).parse(words)) is None:
                return None
            is_brief = subcommand == "log" or parsed.has(_SUMMARIES)
            shows = (
                parsed.has(_PATCHES) or not is_brief or any(":" in word for word in parsed.operands)
            )
            return _paths(parsed, Depth.HISTORY if shows else Depth.NAMES)
        case "blame":
            return _paths(Usage("eflnswL:", "date= porcelain").parse(words), Depth.CONTENTS)
        case "grep":
            usage = Usage("cEFhiIlLnPvwA:B:C:e:", "cached count line-number ignore-case name-only")
            if (parsed := usage.parse(words)) and not parsed.has("-e"):
                del parsed.operands[:1]
            return _paths(parsed, Depth.HISTORY)
        case _:
            return None


def _paths(parsed: Arguments | None, depth: Depth) -> Reading | None:
    """A revision passes as a path that is not there. In `REV:PATH`, the path is judged."""
    if parsed is None:
        return None
    return Reading([".", *(word.rpartition(":")[2] or "." for word in parsed.operands)], depth)
