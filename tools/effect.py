from enum import Enum, auto


class Effect(Enum):
    """What a tool does to the world. It decides approval, plan mode, and what may run at once."""

    READ = auto()  # changes nothing; a `path` argument is judged by the policy
    NOTE = auto()  # changes only the session
    PLAN = auto()  # ends plan mode, if the user agrees
    CHANGE = auto()  # returns a `Change` to its `path`, which Piton previews and applies
    DELETE = auto()  # the same, and a symlink at `path` is not followed
    DELEGATE = auto()  # returns a `Brief`, for which Piton runs a sub-agent
    COMMAND = auto()  # runs its `command` argument in a shell
    OTHER = auto()  # anything else; asks
