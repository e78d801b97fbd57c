"""The age-dependent Sick-Sicker model of Alarid-Escudero et al. (DARTH), as a study."""

VALUES = {
    "falling_sick": 0.15, "recovering": 0.5, "worsening": 0.105, "sick_hazard": 3, "sicker_hazard": 10, "b_hazard": 0.6,
    "cost_h": 2000, "cost_s1": 4000, "cost_s2": 15_000, "cost_a": 12_000, "cost_b": 13_000,
    "cost_onset": 1000, "cost_death": 2000,
    "worth_h": 1, "worth_s1": 0.75, "worth_s2": 0.5, "worth_a": 0.95, "worth_onset": 0.01,
}  # fmt: skip
WEIGHTS = [1 / 3, *([2 / 3, 4 / 3] * 37), 1 / 3, 0]


def sick_sicker(life_table, spread=0.0):
    """With a `spread`, each value is uniform within that share of itself, and a worth is at most 1."""

    def parameter(name, value):
        low, high = value * (1 - spread), min(value * (1 + spread), 1 if name.startswith("worth") else 1e9)
        return {"value": value, "range": [low, high], "distribution": f"uniform({low}, {high})"} if spread else value

    derived = {"m": "deaths[25 + t]", "a": 0, "b": 0, "treatment": "a * cost_a + b * cost_b"}
    derived |= {"now": "weights[t]", "next": "weights[t + 1] / 1.03"}
    return {
        "states": ["H", "S1", "S2", "D"],
        "start": "H",
        "within": 76,
        "parameters": {name: parameter(name, value) for name, value in VALUES.items()} | derived,
        "tables": {"deaths": {"file": str(life_table), "key": "Age", "value": "Total"}, "weights": {"values": WEIGHTS}},
        "transitions": {
            "H": {"H": "rest", "S1": "exp(-m) * (1 - exp(-falling_sick))", "D": "1 - exp(-m)"},
            "S1": {
                "H": "exp(-sick_hazard * m) * (1 - exp(-recovering))",
                "S1": "rest",
                "S2": "exp(-sick_hazard * m) * (1 - exp(-worsening * (b_hazard if b else 1)))",
                "D": "1 - exp(-sick_hazard * m)",
            },
            "S2": {"S2": "rest", "D": "1 - exp(-sicker_hazard * m)"},
        },
        "outcomes": {
            "cost": {
                "discount": 0.03,
                "states": {
                    "H": "now * cost_h",
                    "S1": "now * (cost_s1 + treatment)",
                    "S2": "now * (cost_s2 + treatment)",
                },
                "transitions": {"H > S1": "next * cost_onset"}
                | {f"{x} > D": "next * cost_death" for x in ("H", "S1", "S2")},
            },
            "qaly": {
                "discount": 0.03,
                "states": {"H": "now * worth_h", "S1": "now * (worth_a if a else worth_s1)", "S2": "now * worth_s2"},
                "transitions": {"H > S1": "-next * worth_onset"},
            },
        },
        "strategies": {"neither": {}, "A": {"a": 1}, "B": {"b": 1}, "both": {"a": 1, "b": 1}},
    }
