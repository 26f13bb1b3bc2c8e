"""How quickly the rule editor answers, on simulated wafers: python -m tests.benchmarks.rule_preview

Beside each preview stands the plain script's run of the same three rules, which yields no differences,
examples or sizes. The proposals are checked on many seeds, with and without the labelers' habits.
"""

import statistics
import time

from dsa_review.consensus.rules.proposals import propose
from dsa_review.editing.rule_preview import image_difference, preview
from tests.support import plain_script
from tests.support.label_sets import PAPER, TIDY, by_image, simulated


def milliseconds(work, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def time_previews(images):
    snapshot = simulated(images, seed=1)
    clusters = snapshot.clusters
    fused = by_image(clusters.fused[~clusters.ties], snapshot.images, snapshot.evidence.names)
    script = milliseconds(lambda: [plain_script.correct(boxes, 900) for boxes in fused.values()])
    busiest = preview(snapshot, PAPER, 2).places[0].image
    rules = range(len(PAPER))
    totals = max(milliseconds(lambda index=index: preview(snapshot, PAPER, index)) for index in rules)
    one = max(
        milliseconds(lambda index=index: image_difference(snapshot, PAPER, index, busiest)) for index in rules
    )
    proposals = milliseconds(lambda: propose(clusters, ()), 1)
    print(f"| {images:,} | {one:.1f} | {totals:,.0f} | {script:,.0f} | {proposals:,.0f} |")


def count_proposals(images, seeds):
    for method in "matched", "paper":
        exact = sum(
            tuple(offer.rule for offer in propose(simulated(images, seed, method=method).clusters, ()))
            == PAPER
            for seed in range(seeds)
        )
        false = sum(
            bool(propose(simulated(images, seed, TIDY, method=method).clusters, ())) for seed in range(seeds)
        )
        print(f"| {images} | {method} | {exact} of {seeds} | {false} of {seeds} |")


if __name__ == "__main__":
    print(
        "| images | current image, ms | totals, ms | plain script, ms | proposals, ms |\n" + "|---" * 5 + "|"
    )
    for size in 339, 3_390, 33_900:
        time_previews(size)
    print("\n| images | method | exactly the paper's rules | any without the habits |\n" + "|---" * 4 + "|")
    count_proposals(24, 200)
    count_proposals(339, 20)
