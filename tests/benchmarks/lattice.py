"""How well and how quickly sites are found, on fresh simulated wafers: python -m tests.benchmarks.lattice

Beside it stands what a practised user would script: flatten the lighting, threshold, take the blobs, and
put a site into every gap of their triangulation. The script is told the field and the pitch.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace
from scipy.spatial import Delaunay, cKDTree

from dsa_review.consensus.rules.kinds import Snap
from dsa_review.demo.layout import plan_wafer
from dsa_review.demo.project import open_demo
from dsa_review.demo.render import render_image, true_sites
from dsa_review.detector.metrics import average_precisions
from dsa_review.detector.prediction import predictions_on
from dsa_review.detector.runs import open_run
from dsa_review.detector.sources import apply_rules
from dsa_review.exporting.datasets import build_dataset
from dsa_review.lattice.measure import measure_pixels
from dsa_review.lattice.measurement import Measurement
from dsa_review.model.geometry import iou, pairs_between
from tests.benchmarks.training_projects import measured
from tests.support.arrays import site_errors

IMAGES = 60
EPOCHS = 12


def plain_script(pixels, pitch):
    smooth = cv2.GaussianBlur(pixels, (0, 0), pitch / 16)
    flat = cv2.divide(smooth, cv2.blur(smooth, (int(3 * pitch),) * 2), scale=128)
    _, dark = cv2.threshold(flat, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)
    _, _, stats, centres = cv2.connectedComponentsWithStats(dark)
    area = stats[1:, cv2.CC_STAT_AREA]
    holes = (area > 0.2 * np.median(area)) & (area < 2 * np.median(area))
    xy, diameter = centres[1:][holes] + 0.5, 2 * np.sqrt(area[holes] / np.pi)
    starts, neighbours = Delaunay(xy).vertex_neighbor_vertices
    a, b = xy[np.repeat(np.arange(len(xy)), np.diff(starts))], xy[neighbours]
    length = np.hypot(*(a - b).T)
    usual = np.abs(length / pitch - 1) < 0.2
    gaps = (2 * b - a)[usual]
    gaps = gaps[np.isinf(cKDTree(xy).query(gaps, distance_upper_bound=0.85 * pitch)[0])]
    gaps = np.delete(gaps, cKDTree(gaps).query_pairs(pitch / 2, output_type="ndarray")[:, 1], axis=0)
    diameter = np.append(diameter, np.zeros(len(gaps)))
    return Measurement(
        pixels.shape[1], (0, len(pixels)), pitch=length[usual].mean(), xy=np.vstack([xy, gaps]),
        diameter=diameter, openness=diameter / np.median(diameter),
    )  # fmt: skip


def score_sites(rough, seed):
    plan = plan_wafer(IMAGES, seed, rough)
    methods = {
        "DSA Review": lambda pixels, _: measure_pixels(pixels),
        "script": lambda pixels, pitch: plain_script(pixels[: plan.field_height], pitch),
    }
    rows = {name: [] for name in methods}
    for image, pitch in enumerate(plan.lattice.pitch):
        pixels, truth = render_image(plan, image), true_sites(plan, image)
        inner = Measurement(1000, (0, plan.field_height), xy=truth.xy).inside(pitch).sum()
        for name, method in methods.items():
            start = time.process_time()
            found = method(pixels, pitch)
            seconds = time.process_time() - start
            errors = sum(site_errors(found, truth.xy, pitch))
            rows[name].append((errors, inner, found.pitch / pitch - 1, found.cd / truth.cd - 1, seconds))
    for name, own in rows.items():
        errors, sites, pitch, cd, seconds = np.array(own).T
        print(
            f"| {'rough' if rough else 'clean'}, {name} | {errors.sum() / sites.sum():.3%} "
            f"| {np.abs(pitch).max():.2%} | {cd.mean():+.1%} | {np.abs(cd - cd.mean()).max():.1%} "
            f"| {1000 * np.median(seconds):.0f} |"
        )


def mean_ap(truth, boxes):
    """Score labels against the truth as mAP@0.5:0.95. Without confidences, AP is precision x recall."""
    i, j = pairs_between(truth.xyxy, truth.image, boxes.xyxy, boxes.image)
    best = np.zeros(len(truth))
    np.maximum.at(best, i, iou(truth.xyxy[i], boxes.xyxy[j]) * (truth.label[i] == boxes.label[j]))
    hits = np.array([np.bincount(truth.label, best >= limit) for limit in np.linspace(0.5, 0.95, 10)])
    return (hits**2 / np.bincount(truth.label) / np.maximum(np.bincount(boxes.label, minlength=3), 1)).mean()


def score_snapping(rough, seed):
    truth, scores = plan_wafer(IMAGES, seed, rough).truth, []
    for deal in False, True:
        with tempfile.TemporaryDirectory() as scratch:
            snapshot = open_demo(Path(scratch), IMAGES, seed, deal, rough=rough).snapshot()
            for rules in snapshot.settings.rules, (*snapshot.settings.rules, Snap(id="snap")):
                scores.append(
                    mean_ap(
                        truth, snapshot.with_settings(replace(snapshot.settings, rules=rules)).whole.final
                    )
                )
    print(f"| {'rough' if rough else 'clean'} |", " | ".join(f"{score:.2f}" for score in scores), "|")


def score_training(labels, seed):
    """Train on the labels as "drawn" or as "snapped", and score the model on its own test labels."""
    with tempfile.TemporaryDirectory() as scratch:
        project = open_demo(Path(scratch), 2 * IMAGES, seed)
        if labels == "snapped":
            project.change_settings("Snap", rules=(*project.settings.rules, Snap()))
        options = "--open-ties", "suggested", "--weights", "none", "--device", "cpu", "--epochs", EPOCHS
        measured("dsa_review", "train", project.folder, labels, *options)
        test = build_dataset(project.snapshot(), "final", "suggested").split("test")
        found = predictions_on(open_run(project.snapshot(), labels), test, "cpu")
        snapping = project.snapshot().with_settings(replace(project.settings, rules=(Snap(),)))
        scored = {"its own boxes": found}
        if labels == "snapped":
            scored["its boxes snapped"] = apply_rules(snapping, found, 0)[0]
        for name, one in scored.items():
            scores = average_precisions(one.boxes, test.boxes, len(test.images), len(test.classes))
            print(f"Trained on {labels} labels, {name}: mAP@0.5:0.95 {scores.map50_95:.2f}", flush=True)


def main(seed, parts):
    cv2.setNumThreads(1)
    print(f"Seed {seed}. All images are simulated.")
    if "sites" in parts:
        print("\n| | sites missed or invented | worst pitch | CD offset | worst CD beyond it | ms |")
        print("|---" * 6 + "|")
        for rough in False, True:
            score_sites(rough, seed)
    if "snapping" in parts:
        print("\n| mAP@0.5:0.95 of the labels | three labelers | snapped | one labeler | snapped |")
        print("|---" * 5 + "|")
        for rough in False, True:
            score_snapping(rough, seed)
    for labels in "drawn", "snapped":
        if labels in parts:
            score_training(labels, seed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", default=["sites", "snapping"], help="or, to train: drawn, snapped"
    )
    parser.add_argument("--seed", type=int, default=int(time.time()))
    main(**vars(parser.parse_args()))
