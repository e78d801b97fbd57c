"""Public models, from the Quantitative Verification Benchmark Set (https://qcomp.org/benchmarks, CC-BY-4.0).

They are read from the folder that QVBS_MODELS names, or else from ../shared/corpus/language.
"""

import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import stormpy
from scipy import sparse

import chainbound as cb
from families import Case

FOLDER = Path(os.environ.get("QVBS_MODELS", Path(__file__).parents[2] / "shared" / "corpus" / "language"))

stormpy.developer.set_log_level(stormpy.developer.LogLevel.ERR)


class Model(NamedTuple):
    file: str
    constants: str
    goal: str
    question: str
    """"probability", "time", or the name of a reward structure."""

    @property
    def title(self):
        question = self.question if self.question in ("probability", "time") else f"cost `{self.question}`"
        return " ".join(filter(None, [self.file.rpartition(".")[0], self.constants])) + f", {question}"

    def case(self):
        """A model with actions takes each with the same chance. One with rates is taken jump by jump."""
        text = (FOLDER / self.file).read_text(encoding="utf-8")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, self.file)
            if re.search(r"(?m)^ctmc", text):
                path.write_text(f'{text}\nlabel "goal" = {self.goal};', encoding="utf-8")
                return self._jumps(path)
            path.write_text(re.sub(r"(?m)^mdp", "dtmc", text), encoding="utf-8")
            chain = cb.read_chain(path, constants=self.constants)
        costs = chain.rewards[self.question].states[:, 0] if self.question not in ("probability", "time") else None
        return self._as_case(chain.estimate, np.flatnonzero(chain.mask(self.goal)), costs)

    def _jumps(self, path):
        program = stormpy.parse_prism_program(path, prism_compatibility=True)
        options = stormpy.BuilderOptions()
        options.set_build_all_labels()
        model = stormpy.build_model(stormpy.instantiate_constants(program, self.constants)[0], options=options)
        size, matrix = model.nr_states, model.transition_matrix
        sources, targets, rates = zip(
            *((state, each.column, each.value) for state in range(size) for each in matrix.get_row(state)),
            strict=True,
        )
        rates = sparse.csr_array((rates, (sources, targets)), (size, size))
        stays, goal = 1 / rates.sum(axis=1), np.array(list(model.labeling.get_states("goal")))
        return self._as_case(sparse.diags_array(stays) @ rates, goal, stays if self.question == "stay" else None)

    def _as_case(self, matrix, goal, costs):
        return Case(sparse.csr_array(matrix), goal, self.question if costs is None else "cost", costs=costs)


CHAINS = [
    Model("brp.prism", "N=512,MAX=8", "s=5", "probability"),
    Model("brp.prism", "N=2048,MAX=10", "srep=3 | srep=1", "time"),
    Model("crowds.prism", "TotalRuns=5,CrowdSize=10", "observe0>1", "probability"),
    Model("crowds.prism", "TotalRuns=6,CrowdSize=10", "observe0>1", "probability"),
    Model("egl.prism", "N=5,L=2", '!"knowA" & "knowB"', "probability"),
    Model("egl.prism", "N=5,L=8", "phase=4", "messages_A_needs"),
    Model("nand.prism", "N=20,K=4", "s=4 & z/N<0.1", "probability"),
    Model("nand.prism", "N=30,K=2", "s=4", "time"),
    Model("herman.15.prism", "", '"stable"', "time"),
    Model("herman.11.prism", "", '"stable"', "steps"),
    Model("leader_sync.5-4.prism", "", '"elected"', "num_rounds"),
    Model("oscillators.6-6-0.1-1.prism", "mu=0.1,lambda=1.0", "order_parameter>=lambda", "time_to_synch"),
    Model("coupon.7-3.jani", "B=5", "_ret0_", "numberDraws"),
]
"""Those that are chains as published."""
DERIVED = [
    Model("csma.4-2.prism", "", '"all_delivered"', "time"),
    Model("wlan.4.prism", "COL=0", "s1=12 & s2=12", "cost"),
    Model("firewire.false.prism", "delay=36,deadline=200", '"done"', "time_sending"),
    Model("zeroconf.prism", "N=1000,K=4,reset=false", "l=4 & ip=1", "probability"),
    Model("consensus.4.prism", "K=4", '"finished" & !"agree"', "probability"),
    Model("consensus.4.prism", "K=2", '"finished"', "steps"),
    Model("resource-gathering.pm", "B=400,GOLD_TO_COLLECT=30,GEM_TO_COLLECT=30", '"success"', "time"),
    Model("cluster.prism", "N=64", "!minimum", "stay"),
    Model("tandem.prism", "c=127", "sc=c & sm=c & ph=2", "time"),
    Model("embedded.prism", "MAX_COUNT=8", "down", "stay"),
    Model("kanban.prism", "t=3", "z4=t", "time"),
    Model("polling.12.prism", "", "s1=1 & s2=1 & s3=1 & s4=1", "stay"),
]
"""Chains made from models with actions or rates. The cost `stay` is the mean time in a state."""
WITH_ACTIONS = [
    ("max", Model("csma.4-2.prism", "", '"all_delivered"', "time")),
    ("max", Model("wlan.4.prism", "COL=0", "s1=12 & s2=12", "cost")),
    ("max", Model("firewire.false.prism", "delay=36,deadline=200", '"done"', "time")),
    ("max", Model("zeroconf.prism", "N=1000,K=4,reset=false", "l=4 & ip=1", "probability")),
    ("max", Model("consensus.4.prism", "K=4", '"finished" & !"agree"', "probability")),
    ("min", Model("resource-gathering.pm", "B=400,GOLD_TO_COLLECT=30,GEM_TO_COLLECT=30", '"success"', "time")),
    ("min", Model("csma.4-2.prism", "", '"collision_max_backoff"', "probability")),
    ("max", Model("wlan.4.prism", "COL=2", "col=2", "probability")),
    ("min", Model("firewire.false.prism", "delay=18,deadline=200", '"done"', "time_sending")),
    ("min", Model("zeroconf.prism", "N=20,K=2,reset=false", "l=4 & ip=1", "probability")),
    ("min", Model("consensus.4.prism", "K=2", '"finished"', "steps")),
]
"""Each with the controller's aim. Where a model has a reward structure `time`, that is the cost."""
SOURCES = [
    Model("herman.15.prism", "", '"stable"', "time"),
    Model("nand.prism", "N=50,K=2", "s=4 & z/N<0.1", "probability"),
    Model("crowds.prism", "TotalRuns=6,CrowdSize=15", "observe0>1", "probability"),
]
"""Large enough that Storm takes about ten seconds from the source to the answer."""
