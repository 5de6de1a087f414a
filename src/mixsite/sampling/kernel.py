"""The compiled Metropolis loop.

Each site keeps the field of its pair and Ewald terms, which changes only when a move is accepted,
so a trial costs a few look-ups. Larger clusters are summed only for the trials that the pairs do
not already rule out. That is delayed acceptance (Christen and Fox, J. Comput. Graph. Stat. 14, 795,
2005), and it keeps detailed balance exactly.

Every move picks its sites without looking at them and is its own inverse, so no proposal needs a
correcting factor. Indices are unsigned, which spares Numba its checks for negative ones.
"""

# Numba's stubs lack `_nrt`, which turns off the counting of references to the arrays.
# mypy: disable-error-code="call-overload"

import numpy as np
from numba import njit

from mixsite.lattice.states import NUMBER_OF, REVERSED
from mixsite.sampling.layout import (
    DOUBLE_SWAP,
    FORBIDDEN,
    HOP,
    LOAD,
    PLAIN_SWAP,
    REACTION,
    SPIN_FLIP,
    SWAP,
    Moves,
    Reservoir,
    State,
    Tables,
)


@njit(inline="always")
def _mix(counter: np.uint64) -> np.uint64:
    """SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@njit(cache=True, _nrt=False)
def _below(random: np.ndarray, limit: int) -> int:
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    return np.int64(((_mix(random[0]) >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))  # type: ignore[return-value]


@njit(cache=True, _nrt=False)
def _exponential(random: np.ndarray) -> float:
    return -np.log((_below(random, 2**32) + 0.5) / 2**32)


@njit(inline="always")
def _update_fields(t: Tables, s: State, site: np.uint32, old: np.uint8, new: np.uint8) -> None:
    b, steps = t.basis[site], t.neighbours[t.pattern[site]]
    for state in range(1, t.codes.shape[1]):
        field, gained, lost = s.fields[state], t.pairs[b, new, state], t.pairs[b, old, state]
        for k in range(np.int64(t.slots[b])):
            field[np.uint32(site + steps[k])] += gained[k] - lost[k]
    for c in range(len(t.strengths)):
        charge = t.strengths[c] * (t.charges[c, b, new] - t.charges[c, b, old])
        if charge != 0:
            potentials, coulomb = s.potentials[c], t.coulomb[site]
            for other in range(len(potentials)):
                potentials[other] += charge * coulomb[other]


@njit(inline="always")
def _cluster_change(t: Tables, s: State, site: np.uint32, old: np.uint8, new: np.uint8) -> float:
    """The change of the clusters of three or more sites when one site changes."""
    b, width, around, members = t.basis[site], np.uint64(t.codes.shape[1]), s.around, t.members
    # A cluster that wraps onto the site sees its images change one after the other.
    s.states[len(t.basis)] = new
    steps = t.surroundings[t.pattern[site]]
    for place in range(t.places[b]):
        around[place] = s.states[np.uint32(site + steps[place])]
    energies, change = t.cluster_energies, 0.0
    for c in range(t.starts[b, 0], t.starts[b, 1]):
        at = t.table_starts[c] + (around[members[c, 0]] * width + around[members[c, 1]]) * width
        change += energies[at + new] - energies[at + old]
    for c in range(t.starts[b, 1], t.starts[b, 2]):
        at = (around[members[c, 0]] * width + around[members[c, 1]]) * width
        at = t.table_starts[c] + (at + around[members[c, 2]]) * width
        change += energies[at + new] - energies[at + old]
    for others in range(4, t.starts.shape[1] + 1):
        for c in range(t.starts[b, others - 2], t.starts[b, others - 1]):
            at = np.uint64(0)
            for member in range(others):
                at = (at + around[members[c, member]]) * width
            at += t.table_starts[c]
            change += energies[at + new] - energies[at + old]
    return change


@njit(cache=True, _nrt=False, error_model="numpy", fastmath={"contract", "nsz"})
def _plain_swaps(
    t: Tables, s: State, sites: np.ndarray, attempts: int, steps: int, beta: float, margin: float
) -> float:
    """The commonest move by itself, which takes half the time. Gives the change of the energy.

    The sites have the same states and mean-field variables, and no spins or exclusions.
    """
    states, random, size, larger = s.states, s.random, len(sites), len(t.members) > 0
    total, trials, accepted, upcoming = 0.0, 0, 0, _exponential(random)
    while attempts > 0:
        here, there = _below(random, size), _below(random, size)
        attempts -= steps
        for _ in range(steps):
            here = here + 1 if here + 1 < size else 0
            there = there + 1 if there + 1 < size else 0
            i, j = sites[np.uint32(here)], sites[np.uint32(there)]
            p, q = states[i], states[j]
            if p == q:
                continue
            trials += 1
            a, b = t.basis[i], t.basis[j]
            change = s.fields[q, i] - s.fields[p, i] + s.fields[p, j] - s.fields[q, j]
            slot = t.slot_of[a, b, t.cell_sums[t.backward[i] + t.forward[j]]]
            if slot >= 0:
                pair = t.pairs[a, :, :, slot]
                change += pair[q, p] - pair[q, q] - pair[p, p] + pair[p, q]
            for c in range(len(t.strengths)):
                u, v = (
                    t.charges[c, a, q] - t.charges[c, a, p],
                    t.charges[c, b, p] - t.charges[c, b, q],
                )
                own = (u * u * t.coulomb[i, i] + v * v * t.coulomb[j, j]) / 2 + u * v * t.coulomb[
                    i, j
                ]
                change += u * s.potentials[c, i] + v * s.potentials[c, j] + t.strengths[c] * own
            certain = change - min(margin, max(-margin, change))
            allowance, upcoming = upcoming - beta * max(0.0, certain), _exponential(random)
            if allowance < 0:
                continue
            rest = 0.0
            if larger:
                rest = _cluster_change(t, s, i, p, q)
                states[i] = q
                rest += _cluster_change(t, s, j, q, p)
                s.totals[3] += 1
                s.totals[4] += rest * rest
                if beta * (change - certain + rest) > allowance:
                    states[i] = p
                    continue
            states[i], states[j] = q, p
            _update_fields(t, s, i, p, q)
            _update_fields(t, s, j, q, p)
            total += change + rest
            accepted += 1
    s.totals[1] += trials
    s.totals[2] += accepted
    return total


@njit(cache=True, nogil=True, _nrt=False, error_model="numpy", fastmath={"contract", "nsz"})
def run(
    t: Tables,
    m: Moves,
    s: State,
    betas: np.ndarray,
    attempts: int,
    margin: float,
    r: Reservoir,
    load: bool,
    series: np.ndarray,
    snapshots: np.ndarray,
) -> None:
    """Make `attempts` attempts at each of `betas`, with the weight exp(-β (E + reservoir)).

    After each, `series` gets the energy and the amounts. `snapshots` gets the states at
    even intervals. With `load`, the chain is instead led to each of `snapshots` in turn.
    The pairs alone refuse a trial only for what it costs beyond `margin`.
    """
    count, states, random = len(t.basis), s.states, s.random
    sites, old, new = s.sites, s.old, s.new
    every = len(betas) // max(1, len(snapshots))
    energy, trials, accepted = s.totals[0], 0, 0
    upcoming = _exponential(random)
    for record in range(len(betas)):
        beta, left = betas[record], attempts
        while left > 0:
            # A block walks along two rows of sites, which keeps a large cell in the cache.
            kind, subject, first, size, steps, here, there = LOAD, 0, 0, count, count, -1, -1
            if not load:
                move, draw = 0, _below(random, 2**30) / 2**30
                while m.cumulative[move] <= draw:
                    move += 1
                kind, subject = m.kinds[move, 0], m.kinds[move, 1]
                source = m.legs[subject, 0, 0] if kind == REACTION else subject
                first, size = m.bounds[source], m.bounds[source + 1] - m.bounds[source]
                steps = min(256, 1 + count // 32)
                here, there = _below(random, size), _below(random, size)
            if kind == PLAIN_SWAP:
                pool, batch = (
                    m.sites[first : first + size],
                    max(steps, attempts if len(m.kinds) == 1 else 0),
                )
                energy += _plain_swaps(t, s, pool, batch, steps, beta, margin)
                left -= batch
                continue
            left -= steps
            for _ in range(steps):
                here = here + 1 if here + 1 < size else 0
                there = there + 1 if there + 1 < size else 0
                i = np.uint32(here) if load else m.sites[np.uint32(first + here)]
                sites[0], legs, possible = i, 1, True
                if kind <= DOUBLE_SWAP:
                    j, legs = m.sites[np.uint32(first + there)], 2
                    if kind == HOP:
                        j = m.excluded[i, _below(random, m.excluded.shape[1])]
                    elif kind == DOUBLE_SWAP:
                        sites[2] = m.excluded[i, _below(random, m.excluded.shape[1])]
                        sites[3], legs = m.excluded[j, _below(random, m.excluded.shape[1])], 4
                    sites[1] = j
                    for leg in range(0, legs, 2):
                        i, j = sites[leg], sites[leg + 1]
                        if kind != SWAP and (
                            max(i, j) >= count or m.pool[t.basis[i]] != m.pool[t.basis[j]]
                        ):
                            possible = False
                            break
                        new[leg] = t.codes[t.basis[j], states[j]]
                        new[leg + 1] = t.codes[t.basis[i], states[i]]
                    if not possible or NUMBER_OF[new[0]] == NUMBER_OF[new[1]]:
                        continue
                elif kind == LOAD:
                    if snapshots[record, i] == states[i]:
                        continue
                    new[0] = t.codes[t.basis[i], snapshots[record, i]]
                elif _below(random, 8) == 0:
                    continue  # Without pauses, a hot chain of single flips is periodic.
                elif kind == SPIN_FLIP:
                    new[0] = REVERSED[t.codes[t.basis[i], states[i]]]
                else:
                    held = NUMBER_OF[t.codes[t.basis[i], states[i]]]
                    side = 1 if held == m.legs[subject, 0, 1] else 2
                    legs = 0
                    while possible and legs < m.legs.shape[1] and m.legs[subject, legs, 0] >= 0:
                        if legs:
                            low = m.bounds[m.legs[subject, legs, 0]]
                            high = m.bounds[m.legs[subject, legs, 0] + 1]
                            i = m.sites[low + _below(random, high - low)]
                        held = NUMBER_OF[t.codes[t.basis[i], states[i]]]
                        possible = held == m.legs[subject, legs, side]
                        sites[legs], new[legs] = i, m.legs[subject, legs, 3 - side]
                        legs += 1
                    if not possible:
                        continue
                # From bytes to state indices, and the change of the pairs and the Ewald term.
                change = 0.0
                for leg in range(legs):
                    i = sites[leg]
                    b, code = t.basis[i], new[leg]
                    if m.spins and kind != SPIN_FLIP and kind != LOAD and _below(random, 2):
                        turned = REVERSED[code]
                        if kind == REACTION or t.state_of[b, turned] != FORBIDDEN:
                            code = turned
                    before, after = states[i], t.state_of[b, code]
                    if after == FORBIDDEN:
                        possible = False
                        break
                    old[leg], new[leg] = before, after
                    change += s.fields[after, i] - s.fields[before, i]
                    for other in range(leg):
                        j = sites[other]
                        possible &= i != j
                        slot = t.slot_of[b, t.basis[j], t.cell_sums[t.backward[i] + t.forward[j]]]
                        if slot >= 0:
                            k, was, now = np.uint32(slot), old[other], new[other]
                            change += t.pairs[b, after, now, k] - t.pairs[b, after, was, k]
                            change -= t.pairs[b, before, now, k] - t.pairs[b, before, was, k]
                    for c in range(len(t.strengths)):
                        charge = t.charges[c, b, after] - t.charges[c, b, before]
                        felt = 0.5 * charge * t.coulomb[i, i]
                        for other in range(leg):
                            j = sites[other]
                            moved = t.charges[c, t.basis[j], new[other]]
                            felt += (moved - t.charges[c, t.basis[j], old[other]]) * t.coulomb[i, j]
                        change += charge * (s.potentials[c, i] + t.strengths[c] * felt)
                if not possible:
                    continue
                trials += 1
                if len(t.coefficients):
                    for v in range(t.variables.shape[2]):
                        s.new_sums[v] = s.sums[v]
                        for leg in range(legs):
                            b = t.basis[sites[leg]]
                            s.new_sums[v] += (
                                t.variables[b, new[leg], v] - t.variables[b, old[leg], v]
                            )
                    for term in range(len(t.coefficients)):
                        product, previous = 1.0, 1.0
                        for power in range(t.factors.shape[1]):
                            product *= s.new_sums[t.factors[term, power]]
                            previous *= s.sums[t.factors[term, power]]
                        change += t.coefficients[term] * (product - previous)
                cost = change
                for leg in range(legs if kind == REACTION else 0):
                    b = t.basis[sites[leg]]
                    lost, won = r.components[b, old[leg]], r.components[b, new[leg]]
                    cost += r.mu[lost] - r.stiffness[lost] * (s.amounts[lost] - 0.5)
                    cost += r.stiffness[won] * (s.amounts[won] + 0.5) - r.mu[won]
                    for other in range(leg):  # What the earlier legs did to these amounts.
                        a = t.basis[sites[other]]
                        gone, come = r.components[a, old[other]], r.components[a, new[other]]
                        cost += r.stiffness[won] * (1.0 * (come == won) - (gone == won))
                        cost -= r.stiffness[lost] * (1.0 * (come == lost) - (gone == lost))
                certain = cost - min(margin, max(-margin, cost))
                allowance = upcoming - beta * max(0.0, certain)
                # Drawn one trial ahead, so that no decision waits for the logarithm.
                upcoming = _exponential(random)
                if allowance < 0 and not load:
                    continue
                if m.excluded.shape[1] and not load:
                    for leg in range(legs):
                        states[sites[leg]] = new[leg]
                    for leg in range(legs):
                        if new[leg]:
                            for partner in range(m.excluded.shape[1]):
                                possible &= states[m.excluded[sites[leg], partner]] == 0
                    for leg in range(legs):
                        states[sites[leg]] = old[leg]
                    if not possible:
                        continue
                rest = 0.0
                for leg in range(legs):
                    if len(t.members):
                        rest += _cluster_change(t, s, sites[leg], old[leg], new[leg])
                    states[sites[leg]] = new[leg]
                if len(t.members):
                    s.totals[3] += 1
                    s.totals[4] += rest * rest
                    if beta * (cost - certain + rest) > allowance and not load:
                        for leg in range(legs):
                            states[sites[leg]] = old[leg]
                        continue
                accepted += 1
                energy += change + rest
                for v in range(t.variables.shape[2]):
                    s.sums[v] = s.new_sums[v]
                for leg in range(legs):
                    _update_fields(t, s, sites[leg], old[leg], new[leg])
                    s.amounts[r.components[t.basis[sites[leg]], old[leg]]] -= 1
                    s.amounts[r.components[t.basis[sites[leg]], new[leg]]] += 1
        series[0, record] = energy
        for component in range(len(s.amounts)):
            series[1 + component, record] = s.amounts[component]
        if not load and (record + 1) % every == 0 and record // every < len(snapshots):
            for site in range(count):
                snapshots[record // every, site] = states[site]
    s.totals[0] = energy
    s.totals[1] += trials
    s.totals[2] += accepted
