"""The compiled graph, drawn."""

from langgraph.graph import END, START

from .wiring import build_graph


def as_mermaid() -> str:
    return build_graph(None).get_graph().draw_mermaid(with_styles=False).strip()


def as_text(current: str | None = None) -> str:
    """A line for each node, with where it can lead. `current` is marked; "END" can be."""
    graph, names = build_graph(None).get_graph(), {START: "START", END: "END"}
    order = list(graph.nodes)
    lines = []
    for node in order:
        targets = sorted(
            (edge.target for edge in graph.edges if edge.source == node), key=order.index
        )
        name, leads_to = names.get(node, node), " | ".join(names.get(t, t) for t in targets)
        mark, arrow = "=>" if name == current else "  ", "-> " if leads_to else ""
        lines.append(f"{mark} {name:<7} {arrow}{leads_to}".rstrip())
    return "\n".join(lines)
