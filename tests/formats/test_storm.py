"""Storm reads what we write, and builds models in the PRISM language and JANI for us."""

import gzip
import json
import lzma

import numpy as np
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


@pytest.mark.parametrize("name", ["m.drn", "m.umb"])
@pytest.mark.parametrize(("chance", "rest"), [("0.25", "0.75"), ("[0.25,0.5]", "[0.5,0.75]")])
def test_storm_reads_back_a_model_with_actions(write, tmp_path, name, chance, rest):
    source = CHOOSING.replace("CHANCE", chance).replace("REST", rest) + 'label "goal" = s=2;'
    cb.write_mdp(ours := cb.read_mdp(write(source, "m.nm")), path := tmp_path / name)
    build, is_wide = stormpy.build_model_from_umb if ".umb" in name else stormpy.build_model_from_drn, "[" in chance
    options = stormpy.io.UmbImportOptions() if ".umb" in name else stormpy.io.DirectEncodingParserOptions()
    options.build_choice_labeling = True
    model = (build[stormpy.Interval] if is_wide and ".drn" in name else build)(path, options=options)
    assert (model.nr_choices, model.choice_labeling.get_labels_of_choice(1)) == (4, {"pay"})
    mode = {"uncertainty_resolution_mode": stormpy.UncertaintyResolutionMode.MAXIMIZE} if is_wide else {}
    result = stormpy.model_checking(model, stormpy.parse_properties('Rmax=? [F "goal"]')[0], **mode)
    assert result.get_value(0) == pytest.approx(cb.expected_cost(ours, "cost", "goal", aim="max").upper[0], rel=1e-4)


QUEUE = """ctmc
module m
  s : [0..2];
  [arrive] true -> 1.5:(s'=min(s+1, 2));
  [serve] s>0 -> 3:(s'=s-1);
endmodule
label "full" = s=2;
rewards "lost" [arrive] s=2 : 1; s=1 : 7; endrewards
"""


@pytest.mark.parametrize("name", ["m.drn", "m.umb"])
def test_rates_from_a_source_and_back_to_storm(write, tmp_path, name):
    chain, exact = cb.read_chain(write(QUEUE, "m.sm")), 1.5 / 7 + 2
    assert cb.long_run(chain, "lost")[0] == pytest.approx((exact, exact))
    cb.write_chain(chain, path := tmp_path / name)
    model = (stormpy.build_model_from_umb if ".umb" in name else stormpy.build_model_from_drn)(path)
    for query, expected in (("R=? [S]", exact), ("R=? [I=1]", cb.expected_value(chain, "lost", time=1).upper[0])):
        result = stormpy.model_checking(model, stormpy.parse_properties(query)[0])
        assert result.get_value(0) == pytest.approx(expected, rel=1e-5)


def test_a_rate_that_leaves_a_variables_range_is_refused(write):
    with pytest.raises(cb.InputError, match="Storm cannot build"):
        cb.read_chain(write(QUEUE.replace("min(s+1, 2)", "s+1"), "m.sm"))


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


CHOOSING = """mdp
module m
  s : [0..2] init 0;
  [try] s=0 -> CHANCE:(s'=1) + REST:(s'=0);
  [pay] s=0 -> (s'=1);
  [] s=1 -> (s'=2);
endmodule
rewards "cost" s=1 : 1; [try] true : 1; [pay] true : 3; endrewards
"""


@pytest.mark.parametrize(("chance", "rest", "costs"), [("0.25", "0.75", (4, 4)), ("[0.25,0.5]", "[0.5,0.75]", (3, 4))])
def test_a_program_with_actions(write, chance, rest, costs):
    model = cb.read_mdp(write(CHOOSING.replace("CHANCE", chance).replace("REST", rest), "m.nm"))
    assert list(model.choices)[:3] == [("s=0", "try"), ("s=0", "pay"), ("s=1", 0)]
    bounds = cb.expected_cost(model, "cost", "s=2", aim="min")
    assert (bounds[0], bounds.policy("upper")["s=0"]) == (pytest.approx(costs), "pay")
    with pytest.raises(cb.InputError, match="sum to"):
        cb.read_mdp(write(CHOOSING.replace("CHANCE", chance).replace("REST", "0.1"), "m.nm"))


WALK = """dtmc // const int N = 99;
const int N;
const double third = 1/3;
formula high = s >= N - 1 // or so;
  & !back;
module m
  s : [0..N] init 0;
  back : bool;
  fixed : [2..4] init 3;
  [] s=0 -> 0.2:(s'=3) + 0.7:(s'=1) + 0.1:(s'=2)&(back'=true);
  [] s=1 -> 0.5:(s'=2) + 0.5:(s'=0);
endmodule
label "end" = s>1;
"""
ROUNDED = "[] s=0 -> 0.7:(s'=1) + 0.2:(s'=1) + 0.1:(s'=1);"  # in doubles these do not sum to 1


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (WALK, "m.pm"),
        ("\ufeff" + WALK.replace("\n", "\r\n"), "m.prism"),
        (gzip.compress(WALK.encode(), mtime=0), "m.pm.gz"),
        (lzma.compress(WALK.encode()), "m.prism.xz"),
    ],
    ids=range(4),
)
def test_variables_constants_and_formulas(write, tmp_path, content, name):
    built = cb.read_chain(write(content, name), constants={"N": np.int64(3)})
    cb.write_chain(built, tmp_path / "saved.json")
    for chain in (built, cb.read_chain(tmp_path / "saved.json")):
        assert chain.states[0] == "back=false & s=0 & fixed=3"
        assert set(chain.labels) == {"init", "deadlock", "end"}
        for target, chance in [("s=3", 4 / 13), ("high", 11 / 13), ("s/N>2*third & s=fixed", 4 / 13)]:
            assert cb.hitting_probability(chain, target)["init"] == pytest.approx((chance, chance))
        with pytest.raises(cb.InputError, match="bare number"):
            cb.hitting_probability(chain, 3)


@pytest.mark.parametrize("first", ["[] s=0 -> (s'=1);", ROUNDED])
@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("[] s>0 -> (s'=s+1);", r"out-of-bounds value \(4\) for the variable 's'"),
        ("[] s>0 -> (s'=s-2);", r"out-of-bounds value \(-1\)"),
        ('[] s>0 -> (s\'=s+1); endmodule label "out_of_bounds" = s=3; module n y:bool;', "out-of-bounds value"),
        ("[] s>0 -> [0.4,0.6]:(s'=s+1) + [0.4,0.6]:true;", "out-of-bounds value"),
        ("[] s=1 -> 0.3:(s'=2) + 0.4:(s'=3);", r"sum to 0\.7"),
        ("[] s=1 -> 0.3:(s'=2) + 0.4:(s'=3); [] s=1 -> 0.6:(s'=2) + 0.7:(s'=3);", r"sum to 0\.7"),
        (
            "[] s=1 -> [0.1,0.3]:(s'=2) + 0.4:(s'=3); [] s=1 -> 0.6:(s'=2) + 0.7:(s'=3);",
            r"0\.5 and 0\.7 in the state 's=1",
        ),
        ("endmodule module n x:[0..2] init 6; [] x=2 -> (x'=0);", r"'x' starts at 6, outside its range \[0..2\]"),
        ("endmodule const K=1; global g:[K..3] init K-1; module n y:bool;", "'g' starts at 0"),
    ],
)
def test_faulty_programs_are_refused(write, first, rest, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(f"dtmc module m s:[0..3]; {first} {rest} endmodule", "m.pm"))


@pytest.mark.parametrize(
    ("variable", "start"), [("x:int init 2;", ""), ("x:int;", ""), ("x:[0..3];", "init x>1 endinit")]
)
def test_variables_without_a_range_or_a_start(write, variable, start):
    chain = cb.read_chain(write(f"dtmc module m {variable} [] x<3 -> (x'=x+1); endmodule {start}", "m.pm"))
    assert cb.hitting_time(chain, "x=3")["x=2"] == pytest.approx((1, 1))


def test_sound_commands_pass_though_their_doubles_miss_one(write):
    commands = ROUNDED + "[] s=0 -> 0.333333:(s'=1) + 0.333333:(s'=2) + 0.333334:(s'=3);"
    chain = cb.read_chain(write(f"dtmc module m s:[0..3]; {commands} endmodule", "m.pm"))
    assert cb.hitting_probability(chain, "s=3")["init"] == pytest.approx((0.166667, 0.166667))


@pytest.mark.parametrize(("name", "build"), [("n.drn", "build_model_from_drn"), ("n.umb", "build_model_from_umb")])
def test_storm_reads_our_files_with_variables(write, tmp_path, name, build):
    with pytest.warns(cb.LossWarning, match="constants and formulas"):
        cb.write_chain(cb.read_chain(write(WALK, "m.pm"), constants="N=3"), tmp_path / name)
    model = getattr(stormpy, build)(tmp_path / name)
    result = stormpy.model_checking(model, stormpy.parse_properties('T=? [F "end"]')[0])
    assert result.get_value(0) == pytest.approx(34 / 13, rel=1e-5)


def test_variables_in_the_drn_that_storm_writes(write, tmp_path):
    program = stormpy.instantiate_constants(stormpy.parse_prism_program(write(WALK, "m.pm")), "N=3")[0]
    options = stormpy.BuilderOptions()
    options.set_build_state_valuations()
    stormpy.io.export_to_drn(stormpy.build_model(program, options=options), tmp_path / "m.drn")
    chain = cb.read_chain(tmp_path / "m.drn")
    assert cb.hitting_probability(chain, "s=2 & back")["init"] == pytest.approx((2 / 13, 2 / 13))


def jani(start=0, guard="<", chances=(0.7, 0.2, 0.1)):
    """A counter that rises with the first chance, up to N."""
    rise = [{"ref": "x", "value": {"op": "+", "left": "x", "right": 1}}]
    edge = {
        "location": "l",
        "guard": {"exp": {"op": guard, "left": "x", "right": "N"}},
        "destinations": [
            {"location": "l", "probability": {"exp": chance}, "assignments": [] if at else rise}
            for at, chance in enumerate(chances)
        ],
    }
    counter = {"kind": "bounded", "base": "int", "lower-bound": 0, "upper-bound": "N"}
    automaton = {
        "name": "a",
        "variables": [{"name": "x", "type": counter, "initial-value": start}],
        "locations": [{"name": "l", "transient-values": [{"ref": "fuel", "value": 1.5}]}],
        "initial-locations": ["l"],
        "edges": [edge],
    }
    half = {"name": "half", "type": "real", "value": {"op": "/", "left": "N", "right": 2}}
    model = {
        "jani-version": 1,
        "name": "counter",
        "type": "dtmc",
        "constants": [{"name": "N", "type": "int"}, half],
        "variables": [{"name": "fuel", "type": "real", "transient": True, "initial-value": 0}],
        "automata": [automaton],
        "system": {"elements": [{"automaton": "a"}]},
    }
    return json.dumps(model, ensure_ascii=False).encode()


def test_jani_with_actions(write):
    source, slow = json.loads(jani()), json.loads(jani(chances=(0.25, 0.75)))["automata"][0]["edges"][0]
    edges = source["automata"][0]["edges"]
    edges[:] = edges[0] | {"action": "fast"}, slow | {"action": "slow"}
    syncs = [{"synchronise": [name], "result": name} for name in ("fast", "slow")]
    source |= {"type": "mdp", "actions": [{"name": "fast"}, {"name": "slow"}]}
    source["system"]["syncs"] = syncs
    model = cb.read_mdp(write(json.dumps(source).encode(), "m.jani"), constants="N=3")
    for aim, action, time in ("min", "fast", 3 / 0.7), ("max", "slow", 12):
        bounds = cb.hitting_time(model, "x=N", aim=aim)
        assert bounds["init"] == pytest.approx((time, time))
        assert bounds.policy("upper")["init"] == action


@pytest.mark.parametrize(("pack", "name"), [(bytes, "m.jani"), (gzip.compress, "m.jani.gz")])
def test_jani(write, pack, name):
    chain = cb.read_chain(write(pack(jani()), name), constants="N=3")
    assert cb.hitting_time(chain, "x=N")["init"] == pytest.approx((3 / 0.7, 3 / 0.7))
    assert cb.expected_cost(chain, "fuel", "a_x>half")["init"] == pytest.approx((3 / 0.7, 3 / 0.7))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (jani(start=5), "starts at 5"),
        (jani(guard="≤"), "out-of-bounds"),
        (jani(chances=(0.5, 0.3)), "sum to 0.8"),
        (jani().replace(b"dtmc", b"ma"), "a DTMC, a CTMC or an MDP"),
        (jani()[:-9], "Storm cannot build"),
        (b"[1, 2]", "Storm cannot build"),
    ],
    ids=range(6),
)
def test_faulty_jani(write, content, message):
    with pytest.raises(cb.InputError, match=message):
        cb.read_chain(write(content, "m.jani"), constants="N=3")


@pytest.mark.parametrize(
    ("file", "constants", "reward", "target", "value"),
    [
        ("brp.prism", "N=16,MAX=2", None, "s=5", 4.233334437734179e-4),
        ("crowds.prism", "TotalRuns=6,CrowdSize=10", None, "observe0>1", 0.14548520103083834),
        ("egl.prism", "N=5,L=8", "messages_A_needs", "phase=4", 2.0595703125),
        ("nand.prism", "N=20,K=4", None, "s=4 & z/N<0.1", 0.49415805979777433),
        ("herman.11.prism", None, 1, "num_tokens=1", 192 / 11),
        ("leader_sync.5-4.prism", None, "num_rounds", '"elected"', 256 / 225),
        (
            "oscillators.6-6-0.1-1.prism",
            "mu=0.1,lambda=1.0",
            "time_to_synch",
            "order_parameter>=lambda",
            2.413548648612306,
        ),
        ("coupon.7-3.jani", "B=5", "numberDraws", "_ret0_", 6.383419614421544),
    ],
)
def test_published_values(shared, file, constants, reward, target, value):
    chain = cb.read_chain(shared / "corpus/language" / file, constants=constants)
    bounds = cb.hitting_probability(chain, target) if reward is None else cb.expected_cost(chain, reward, target)
    assert bounds.upper[chain.labels["init"]].max() == pytest.approx(value, rel=1e-9)
