"""Opinions written out by hand."""

from dsa_review.model.opinions import NO_DEFECT, Examination, Opinion


def opinion(project, box, none=0.0, **chances):
    """An opinion on the cluster at `box` of the first image, or on that place if none is there."""
    clusters = project.image(0).clusters
    rows = [row for row in range(len(clusters)) if clusters.fused.corners(row) == tuple(box)]
    keyed = {project.settings.class_key(name): chance for name, chance in chances.items()} | {NO_DEFECT: none}
    return Opinion(
        image=project.images[0].key,
        box=box,
        chances=keyed,
        box_id=int(clusters.fused.id[rows[0]]) if rows else 0,
        members=int((clusters.cluster_of == rows[0]).sum()) if rows else 0,
        seen=max(keyed.items(), key=lambda pair: pair[1]),
    )


def examination(*opinions, examiner="examine", **fields):
    return Examination(examiner=examiner, opinions=opinions, other_errors=0.5, **fields)
