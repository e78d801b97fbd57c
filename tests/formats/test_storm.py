"""Storm reads what we write, and builds PRISM-language models for us."""

import pytest

import chainbound as cb
from models import labelled_chain

stormpy = pytest.importorskip("stormpy", reason="needs the extra 'storm'")

PROGRAM = """dtmc
const double p;
module m
  s : [0..1];
  [] s=0 -> CHANCE:(s'=1) + REST:(s'=0);
  [] s=1 -> true;
endmodule
label "done" = s=1;
rewards "steps" s=0 : 2; endrewards
"""


@pytest.mark.parametrize("name", ["m.drn", "m.umb", "m.umb.gz"])
@pytest.mark.parametrize("seed", [0, 1])
def test_storm_reads_back_what_we_write(tmp_path, name, seed):
    chain, path = labelled_chain(seed), tmp_path / name
    cb.write_chain(chain, path)
    build = stormpy.build_model_from_umb if ".umb" in name else stormpy.build_model_from_drn
    model = (build[stormpy.Interval] if seed and ".drn" in name else build)(path)
    mode = {"uncertainty_resolution_mode": stormpy.UncertaintyResolutionMode.MAXIMIZE} if seed else {}
    result = stormpy.model_checking(model, stormpy.parse_properties('T=? [F "goal"]')[0], **mode)
    assert result.get_value(0) == pytest.approx(cb.hitting_time(chain, "goal").upper[0], rel=1e-4)
    assert set(model.reward_models) == {"cost", "time"}


@pytest.mark.parametrize(("chance", "rest", "time"), [("p", "1-p", (4, 4)), ("[p,0.5]", "[0.5,0.75]", (2, 4))])
def test_the_prism_language(write, chance, rest, time):
    path = write(PROGRAM.replace("CHANCE", chance).replace("REST", rest), "m.pm")
    chain = cb.read_chain(path, constants="p=0.25")
    assert cb.hitting_time(chain, "done")[0] == pytest.approx(time)
    assert chain.rewards["steps"].states[0].tolist() == [2, 2]
    with pytest.raises(cb.InputError, match="constants p have no value"):
        cb.read_chain(path)


def test_bad_programs(write):
    with pytest.raises(cb.InputError, match="Storm cannot build"):
        cb.read_chain(write("dtmc\nmodule", "m.pm"))
    with pytest.raises(cb.InputError, match="decision process"):
        cb.read_chain(write("mdp\nmodule m s:[0..1]; [] s=0 -> (s'=1); [] true -> (s'=0); endmodule", "m.nm"))
