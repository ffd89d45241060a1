"""Changes duplicate groups so that they respect what people decided about pairs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

Pair = tuple[int, int]


def components(pairs: Iterable[Pair]) -> dict[int, int]:
    """Maps each document in these pairs to the representative of its connected component (union-find)."""
    parent: dict[int, int] = {}

    def root(item: int) -> int:
        while parent.setdefault(item, item) != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for first, second in pairs:
        parent[root(first)] = root(second)
    return {item: root(item) for item in parent}


def regroup(
    order: Sequence[int],
    keepers: Mapping[int, int],
    same: Collection[Pair],
    different: Iterable[Pair],
    similarity: Callable[[int, int], float],
    threshold: float,
) -> list[list[int]]:
    """Returns the groups after the decisions, each with its keeper first.

    `order` lists the documents oldest first, and `keepers` has each one's keeper by the threshold alone.
    Documents that were marked the same stay together, and members move with their keeper. A group is split as
    far as is needed to separate documents that were marked different.
    """
    # A unit is a set of documents marked the same. A family is a set of units linked by their keepers.
    unit_of = components([*same, *((item, item) for item in order)])
    family_of = components([*same, *((item, keepers.get(item, item)) for item in order)])
    units: dict[int, list[int]] = {}
    for item in order:
        units.setdefault(unit_of[item], []).append(item)
    rivals: dict[int, set[int]] = {}
    for first, second in different:
        rivals.setdefault(unit_of[first], set()).add(unit_of[second])
        rivals.setdefault(unit_of[second], set()).add(unit_of[first])

    families: dict[int, list[list[int]]] = {}
    number_of: dict[int, int] = {}  # each placed unit's group within its family
    for unit, members in units.items():
        groups = families.setdefault(family_of[members[0]], [])
        placed_rivals = (
            rival
            for rival in rivals.get(unit, ())
            if rival in number_of and family_of[rival] == family_of[unit]
        )
        barred = {number_of[rival] for rival in placed_rivals}
        scores = {
            n: similarity(members[0], group[0]) for n, group in enumerate(groups) if n not in barred
        }
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or scores[best] < threshold:
            # No group is close enough, so use its keeper's group, which a decision may have made a more
            # distant one.
            keeper_groups = (
                number_of.get(unit_of.get(keepers.get(item, item), -1)) for item in members
            )
            best = next((n for n in keeper_groups if n in scores), None)
        if best is None:
            best = len(groups)
            groups.append([])
        groups[best] += members
        number_of[unit] = best
    position_of = {item: position for position, item in enumerate(order)}
    return [
        sorted(group, key=position_of.__getitem__)
        for groups in families.values()
        for group in groups
    ]
