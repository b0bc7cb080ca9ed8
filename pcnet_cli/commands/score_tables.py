"""Shows scores, beside those of a single pass and of the paper where there are any."""

from typing import Any

from pcnet_cli.commands.display import TABLES, heading, results, show, show_table

HEADLINES = ("instance_iou", "category_iou", "overall_accuracy", "mean_class_accuracy", "mean_iou")


def show_scores(facts: dict[str, Any], as_json: bool) -> None:
    paper, single = facts.get("published"), facts.get("single_pass")
    if as_json or not (paper or single):
        show(facts, as_json)
        return
    plain = {key: value for key, value in facts.items() if key not in (*HEADLINES, "published", "single_pass", "votes")}
    if paper and "categories" in paper:
        own = facts["categories"]
        plain["categories"] = {name: own[name] | {"published_iou": paper["categories"][name]} for name in own}
    tables = {key: plain.pop(key) for key in TABLES if key in plain}
    show(tables, as_json)
    columns = {"single_pass": single, f"{facts['votes']}_votes": facts} if single else {"ours": facts}
    columns |= {"published": paper} if paper else {}
    rows = {
        heading(key): {name: scores.get(key) for name, scores in columns.items()} for key in HEADLINES if key in facts
    }
    show_table("Score", rows, unit="share")
    show(plain, as_json)
    if paper:
        verdict = "Comparable." if paper["comparable"] else f"Not comparable: {'; '.join(paper['differences'])}."
        results.print(f"Published: {paper['paper']}. {verdict}")
