"""Registration of the hierarchical Bayesian CPM."""

from alignbench import Entrant, hookimpl
from alignbench_plugins.catalog.network_metadata import TUNING_OVERLAP


@hookimpl
def alignbench_entrants() -> list[Entrant]:
    return [
        Entrant(
            name="hb-cpm",
            kind="multiple",
            target="alignbench_plugins.aligners.hb_cpm:align_hb_cpm",
            version="2",
            cacheable=True,
            summary="The hierarchical Bayesian CPM: aligns classes, and finds where they differ",
            citation="After Listgarten, Neal, Roweis, Puckrin and Cutler 2006, Bayesian detection "
            "of infrequent differences in sets of time series with shared structure",
            trained_on=("Vienna 4x22 pianists 1-11", "the Ballade and the Haydn of ASAP"),
            development_overlap=TUNING_OVERLAP,
            is_reimplementation=True,
            params={
                "feature": "chroma",
                "transposition": False,
                "classes": [],
                "class_count": None,
                "chains": 2,
                "warmup": 40,
                "draws": 60,
                "radius": 8,
                "temperature": 3.0,
                "impulse_scale": 5.0,
                "impulse_rate": 1e-5,
                "impulse_steps": 8.0,
                "min_effect": 1.75,
                "seed": 0,
            },
            per_recording_findings=("class_probabilities", "differences"),
            constraints={
                **{name: {"ge": 1, "integer": True} for name in ("class_count", "chains")},
                **{name: {"ge": 0, "integer": True} for name in ("warmup", "seed")},
                "draws": {"ge": 4, "integer": True},
                "radius": {"ge": 2, "integer": True},
                "temperature": {"ge": 1, "le": 100},
                "impulse_scale": {"ge": 0, "le": 1e3},
                "impulse_rate": {"ge": 0, "le": 0.5},
                "impulse_steps": {"ge": 1, "le": 1e6},
                "min_effect": {"ge": 0},
            },
        )
    ]
