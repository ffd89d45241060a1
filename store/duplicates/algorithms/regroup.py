"""Changes duplicate groups so that they respect what people decided about pairs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

Pair = tuple[int, int]


def components(pairs: Iterable[Pair]) -> dict[int, int]:
    """For each document of these pairs, one that stands for all those linked to it."""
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
    """Groups, each with its keeper first. `order` is oldest first, and `keepers` is what the threshold gave.

    Documents that were marked the same move as one, and the members of a keeper follow it. A group is
    divided as far as it takes to keep apart those that were marked different.
    """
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
        is_kin = (
            rival
            for rival in rivals.get(unit, ())
            if rival in number_of and family_of[rival] == family_of[unit]
        )
        barred = {number_of[rival] for rival in is_kin}
        scores = {
            n: similarity(members[0], group[0]) for n, group in enumerate(groups) if n not in barred
        }
        best = max(scores, key=scores.__getitem__, default=None)
        if best is None or scores[best] < threshold:
            # It follows its keeper, which a decision may have taken to a group that is further away.
            followed = (number_of.get(unit_of.get(keepers.get(item, item), -1)) for item in members)
            best = next((n for n in followed if n in scores), None)
        if best is None:
            best = len(groups)
            groups.append([])
        groups[best] += members
        number_of[unit] = best
    place = {item: at for at, item in enumerate(order)}
    return [
        sorted(group, key=place.__getitem__) for groups in families.values() for group in groups
    ]
