import itertools
import re

import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.diagnostic import lilliefors

import alignbench
from alignbench.cases import Observation
from alignbench.runner.plan import plan_task
from alignbench_tasks.cli import onset_search, robertson
from alignbench_tasks.studies.onset_search.search import METHODS, decode_detector, parse_method
from alignbench_tasks.studies.onset_search.swarm import maximise_objective
from alignbench_tasks.studies.report import Report, Verdict
from alignbench_tasks.studies.robertson import classes, groups, significance
from alignbench_tasks.studies.robertson.samples import Sample


def list_linked_figures(output_directory):
    names = re.findall(
        r"!\[.*?\]\((.*?)\)", (output_directory / "README.md").read_text(encoding="utf-8")
    )
    assert sorted(names) == sorted(path.name for path in output_directory.glob("*.png"))
    return names


@pytest.mark.parametrize(
    ("checks", "verdict"),
    [([1, 1], "HOLDS"), ([1, 0], "PARTLY"), ([0], "FAILS"), ([], "UNTESTED")],
)
def test_verdict_from_checks_classifies_pass_counts(checks, verdict):
    assert Verdict.from_checks(iter(checks)) is Verdict[verdict]


def test_report_renders_verdicts_first_and_escapes_cells():
    report = Report("Title", "Introduction.")
    report.add_table(["a|b", "c"], [["<b>*x*\ny", None]])
    report.add_claim("A claim", [False], "Evidence.")
    markdown = report.render_markdown()
    assert markdown.index("| A claim | does not hold | Evidence. |") < markdown.index(
        r"| a\|b | c |"
    )
    assert r"| \<b>\*x\* y | – |" in markdown


def test_mean_and_iqr_claim_detects_larger_mean_despite_lower_median():
    low_variance, heavy_tailed = (
        np.tile([1.0, 2.0], 50),
        np.r_[np.tile([0.0, 1.0], 45), np.full(10, 90.0)],
    )
    report = Report("Title", "Introduction.")
    for cpm, best in (heavy_tailed, low_variance), (low_variance, heavy_tailed):
        groups._add_mean_and_iqr_claim(report, {3: Sample([], [cpm])}, {3: Sample([], [best])})
    assert [verdict for _, verdict, _ in report.claims] == [Verdict.PARTLY, Verdict.HOLDS]


def test_classes_section_requires_significant_gain_and_full_recovery():
    pairs = list(itertools.combinations("abcdefghijk", 2))

    def build_experiment(within_hit_count, recovered_count):
        observations = {
            (tolerance_ms, scope): [
                [
                    Observation("", pair, hit_count + index % 3, 100)
                    for index, pair in enumerate(pairs)
                ]
                for hit_count in (75, 60, two_class_hit_count)
            ]
            for scope, two_class_hit_count in (("within", within_hit_count), ("between", 55))
            for tolerance_ms in (50, 200)
        }
        return classes.ClassExperiment(observations, recovered_count, 11)

    report = Report("Title", "Introduction.")
    experiments = {"none": build_experiment(60, 6), "hall": build_experiment(70, 11)}
    classes.add_classes_section(report, experiments)
    assert [verdict for _, verdict, _ in report.claims] == [
        Verdict.PARTLY,
        Verdict.FAILS,
        Verdict.HOLDS,
    ]
    assert "within classes +10.0 ± 0.0; hall, between classes -5.0 ± 0.0" in report.claims[0][2]


def test_wilcoxon_matches_scipy_and_reports_direction():
    rng = np.random.default_rng(0)
    low, high = rng.poisson(2, 500), rng.poisson(2.6, 500)
    expected = stats.wilcoxon(low, high, method="asymptotic")
    forward, reverse = (
        significance.run_wilcoxon_test(low, high),
        significance.run_wilcoxon_test(high, low),
    )
    for test in forward, reverse:
        assert (test.statistic, test.p_value) == pytest.approx(tuple(expected))
    assert forward.favours_first and not reverse.favours_first
    assert not significance.run_wilcoxon_test(low, low).is_significant


def test_wilcoxon_effect_size_is_maximal_when_all_differences_are_negative():
    frames = np.arange(1.0, 6401)
    assert significance.run_wilcoxon_test(frames, 2 * frames).r == pytest.approx(-0.61, abs=0.005)


def test_kruskal_wallis_direction_uses_ranks():
    mostly_low, constant = np.r_[np.zeros(90), np.full(10, 100.0)], np.ones(60)
    assert significance.run_kruskal_wallis_test(mostly_low, constant).favours_first
    assert not significance.run_kruskal_wallis_test(constant, mostly_low).favours_first
    assert not significance.run_kruskal_wallis_test(constant, constant).is_significant


@pytest.mark.parametrize("size", [60, 900])
def test_normality_tests_match_statsmodels_and_reject_only_skewed_sample(size):
    sample = np.abs(np.random.default_rng(size).normal(size=size)) ** 1.3
    tests = significance.run_normality_tests(sample)
    assert tests.is_rejected
    assert tests.lilliefors == pytest.approx(lilliefors(sample, pvalmethod="approx"))
    assert not significance.run_normality_tests(
        np.random.default_rng(1).normal(size=size)
    ).is_rejected


def test_normality_cells_show_large_lilliefors_p_value_as_bound():
    cells = significance.Normality((0.1, 0.5), (0.02, 0.5), (1, 0.5)).format_cells()
    assert cells == ["0.1, p = 0.500", "0.02, p > 0.1", "1, p = 0.500"]
    assert significance.Normality(*[(0.1, 0.05)] * 3).format_cells()[1] == "0.1, p = 0.050"


def test_swarm_finds_global_maximum_of_bimodal_objective():
    def evaluate_objective(point):
        return max(1 - 4 * np.sum((point - 0.8) ** 2), 0.8 - 4 * np.sum((point - 0.2) ** 2))

    positions, objective_values = maximise_objective(
        evaluate_objective, 3, particle_count=21, iteration_count=25, seed=0
    )
    assert positions.reshape(-1, 3)[objective_values.argmax()] == pytest.approx([0.8] * 3, abs=0.02)
    assert positions.min() >= 0 and positions.max() <= 1


def test_swarm_first_iteration_covers_all_methods():
    positions, _ = maximise_objective(np.sum, 6, particle_count=7, iteration_count=1, seed=5)
    assert {parse_method(decode_detector(point)) for point in positions[0]} == set(METHODS)


def test_onset_search_command_quick_run_writes_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onset_search.run_onset_search_command(quick=True)
    assert len(list_linked_figures(tmp_path / "studies/onset-search")) == 3
    assert not (tmp_path / "leaderboard").exists()


def test_robertson_multiple_group_counts_match_thesis(real_data):
    real_data("vienna4x22")
    recording_groups = {
        frozenset(case.recordings) for case in plan_task("robertson-multiple").cases
    }
    sizes, counts = np.unique([len(group) for group in recording_groups], return_counts=True)
    assert dict(zip(sizes, counts, strict=True)) == {3: 231, 4: 231, 8: 160, 12: 160, 16: 160}


def test_robertson_pairwise_dtw_metrics_approximate_thesis(real_data):
    real_data("vienna4x22")
    (result,) = alignbench.run("robertson-pairwise", "dtw", jobs=1)
    assert result.status == {"ok": 231}
    assert sum(case.scores["deviation"]["events"] for case in result.cases) == 9240
    assert result.metrics["manhattan_deviation_mean_frames"] == pytest.approx(0.79, abs=0.2)
    assert result.metrics["deviation_within_1_frames"] == pytest.approx(0.894, abs=0.05)


def test_robertson_command_quick_report_matches_task_metrics(real_data, tmp_path):
    real_data("vienna4x22")
    robertson.run_robertson_command(output_directory=tmp_path, quick=True, jobs=1)
    assert len(list_linked_figures(tmp_path)) == 8
    markdown = (tmp_path / "README.md").read_text(encoding="utf-8")
    assert "None of its" in markdown and "nan" not in markdown and "not tested" not in markdown
    (result,) = alignbench.run("robertson-pairwise", "cpm", settings={"max_recordings": 5}, jobs=1)
    assert f"| cpm | {result.metrics['deviation_mean_frames']:.2f} ±" in markdown
    assert re.search(r"beats iterative DTW with a limited slope.*Its mean error is \d", markdown)
