"""The grid model: one encoder pass reads a procedure and answers for every entity and step."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from set_jax.mesh import place_parameters
from set_jax.methods.base import Calibration, Method, Part, Weights
from set_jax.methods.grid import risk
from set_jax.methods.grid.decoding import Evidence, Lattice, Weighting
from set_jax.methods.grid.layout import Layout
from set_jax.methods.grid.loss import grid_loss
from set_jax.methods.grid.network import GridNetwork, Scores
from set_jax.methods.grid.places import NO_PLACE, Places, learn_labels
from set_jax.methods.words import Place
from set_jax.packing import Batch, Example, map_packed, pack
from set_jax.procedure import ABSENT, PROPARA, Grid, Procedure, Track, aliases
from set_jax.scoring.document import document_f1
from set_jax.t5 import adapters
from set_jax.t5.network import Params

VERSIONS = 8  # Augmented versions of the training set, which the epochs take in turn.
SLOTS = 8  # Passes in a packed row.
OPTIONS = 16  # The likeliest locations of a cell, which are all that leave the device.
RISK_GROUP = 10  # Entities whose risk is minimised together.


class GridMethod(Method):
    def parts(self, train: Sequence[Grid], dev: Sequence[Grid]) -> list[Part]:
        labels = learn_labels(train)
        network = self._network(len(labels))
        self._passes(self._layouts([grid.procedure for grid in dev], labels))  # Refuses long ones.
        layouts = self._layouts([grid.procedure for grid in train], labels)
        base = self.initial_params(
            adapters.BASE, self.experiment.dtype if self.experiment.adapter_rank else "float32"
        )
        trained = () if self.experiment.adapter_rank else ("encoder",)
        frozen = place_parameters(
            self.mesh, self.rounded({k: v for k, v in base.items() if k not in trained})
        )
        loss = partial(_loss, network, self.experiment.chain_loss)

        def part(member: int) -> Part:
            seed = self.experiment.random_seed + member
            random = np.random.default_rng(seed)
            versions = [list(self._examples(layouts, train, random)) for _ in range(VERSIONS)]
            initial = self._new_params(network, base, seed) | {name: base[name] for name in trained}

            def dev_score(params: Params) -> float:
                return self._f1(dev, {"": params | frozen}, {"labels": labels, "best": "likeliest"})

            return Part(f"grid{member + 1}", versions, initial, loss, dev_score, frozen, seed)

        return [part(member) for member in range(self.experiment.members)]

    def calibrate(
        self, weights: Weights, train: Sequence[Grid], dev: Sequence[Grid]
    ) -> Calibration:
        labels = learn_labels(train)
        scores = {
            k: self._f1(dev, weights, {"labels": labels, "best": k}) for k in ("likeliest", "risk")
        }
        return {"dev_f1": scores, "best": max(scores, key=scores.__getitem__), "labels": labels}

    def predict(
        self, weights: Weights, calibration: Calibration, procedures: Sequence[Procedure]
    ) -> list[Grid]:
        layouts = self._layouts(procedures, calibration["labels"])
        evidence = self.evidence(weights, layouts)
        return [
            decode(layout.places, own, self.decoding(calibration), Weighting())
            for layout, own in zip(layouts, evidence, strict=True)
        ]

    def evidence(self, weights: Weights, layouts: Sequence[Layout]) -> list[list[Evidence]]:
        """For each procedure and entity, averaged over the members."""
        network, examples = self._network(len(layouts[0].places.labels)), self._passes(layouts)
        members = []
        for params in weights.values():
            member = []
            for outputs, row, slot in map_packed(
                partial(_read, network, params), examples, self.mesh, SLOTS
            ):
                cells = np.flatnonzero(row["cells"]["segments"] == slot + 1)
                for own in np.split(cells, np.flatnonzero(row["cells"]["steps"][cells] == 0)[1:]):
                    member.append(Evidence(*(array[own] for array in outputs)))
            members.append(member)
        averaged = map(Evidence.average, zip(*members, strict=True))
        return [[next(averaged) for _ in layout.procedure.entities] for layout in layouts]

    def _network(self, labels: int) -> GridNetwork:
        return GridNetwork(self.t5.architecture, self.t5.compute, labels)

    def _layouts(self, procedures: Sequence[Procedure], labels: Sequence[str]) -> list[Layout]:
        return [Layout(Places(procedure, labels), self.vocabulary) for procedure in procedures]

    def _groups(self, layout: Layout, order: np.ndarray) -> list[np.ndarray]:
        if not len(order):
            return []
        limits = self.experiment.entities_per_pass, self.experiment.input_length
        return np.array_split(order, layout.pass_count(*limits))

    def _passes(self, layouts: Sequence[Layout]) -> list[Example]:
        return [
            layout.example([layout.procedure.entities[index] for index in group])
            for layout in layouts
            for group in self._groups(layout, np.arange(len(layout.procedure.entities)))
        ]

    def _examples(
        self, layouts: Sequence[Layout], grids: Sequence[Grid], random: np.random.Generator
    ) -> Iterator[Example]:
        augments = self.experiment.augment
        for layout, grid in zip(layouts, grids, strict=True):
            order = (random.permutation if augments else np.arange)(len(grid.tracks))
            for group in self._groups(layout, order):
                tracks = [grid.tracks[index] for index in group]
                names = [
                    ";".join(random.permutation(aliases(track.name)))
                    if augments and random.random() < 0.5
                    else track.name
                    for track in tracks
                ]
                yield layout.example(names, tracks)

    def _new_params(self, network: GridNetwork, base: Params, seed: int) -> Params:
        toy = self._layouts([Procedure("", ("a",), ("a",))], ["?"])[0].example(["a"])
        batch = pack([[toy]], {axis: toy.length(axis) for axis in toy.features})
        params = {"heads": _new_heads(network, jax.random.key(seed), batch)}
        if rank := self.experiment.adapter_rank:
            params["adapters"] = adapters.new({"encoder": base["encoder"]}, rank, seed)
        return jax.device_get(params)

    def _f1(self, grids: Sequence[Grid], weights: Weights, calibration: Calibration) -> float:
        predicted = self.predict(weights, calibration, [grid.procedure for grid in grids])
        return document_f1(
            *([row for grid in side for row in grid.rows()] for side in (grids, predicted))
        )


def decode(places: Places, evidence: Sequence[Evidence], kind: str, weighting: Weighting) -> Grid:
    lattices = [Lattice(each, weighting) for each in evidence]
    if kind == "risk":
        groups = (lattices[at : at + RISK_GROUP] for at in range(0, len(lattices), RISK_GROUP))
        paths = [list(path) for group in groups for path in risk.least_risk_paths(group)]
    else:
        paths = [lattice.best_path() for lattice in lattices]
    tracks = map(partial(_track, places), places.procedure.entities, lattices, paths)
    return Grid(places.procedure, tuple(tracks))


def _track(places: Places, entity: str, lattice: Lattice, path: list[int]) -> Track:
    found: list[Place] = []
    for step, (before, number) in enumerate(pairwise([NO_PLACE, *lattice.places[path]])):
        if number == NO_PLACE:
            found.append(Place(ABSENT))
        else:
            found.append(found[-1] if number == before else places.place(number, step))
    posteriors = lattice.chain.posteriors(lattice.emissions)[range(len(path)), path]
    locations, spans = zip(*found, strict=True)
    states = tuple(PROPARA.states[state] for state in lattice.states[path[1:]])
    return Track(entity, states, locations, tuple(posteriors[1:].tolist()), spans)


def _apply(network: GridNetwork, params: Params, batch: Batch, **rngs: PRNGKeyArray) -> Scores:
    return network.bind(adapters.variables(params), rngs=rngs)(batch)


def _loss(
    network: GridNetwork, chain_share: float, params: Params, batch: Batch, key: PRNGKeyArray
) -> tuple[Array, Array]:
    return grid_loss(_apply(network, params, batch, dropout=key), batch["cells"], chain_share)


@partial(jax.jit, static_argnums=0)
def _new_heads(network: GridNetwork, key: PRNGKeyArray, batch: Batch) -> Params:
    return network.init(key, batch)["params"]["heads"]


@partial(jax.jit, static_argnums=0)
def _read(network: GridNetwork, params: Params, batch: Batch) -> tuple[Array, Array, Array]:
    """The fields of `Evidence`, for every cell of every row."""
    scores = _apply(network, params, batch)
    log_probs, options = jax.lax.top_k(scores.options, min(OPTIONS, scores.options.shape[-1]))
    places = jax.vmap(lambda row, chosen: row[chosen])(scores.places, options)
    # An option of another procedure in the row can only fill up a short list.
    places = jnp.where(log_probs > -1e20, places, NO_PLACE)
    return jax.nn.log_softmax(scores.states), places, jnp.exp(log_probs)
