"""From imported boxes to final labels: pure functions of boxes, settings, rules and decisions."""
