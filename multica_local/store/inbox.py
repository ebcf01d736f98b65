from multica_local.store.database import Change, Database


def add(db: Database, kind: str, issue_id: int, task_id: int | None, title: str, body: str) -> None:
    item_id = db.insert(
        "inbox", kind=kind, issue_id=issue_id, task_id=task_id, title=title, body=body, created_at=db.now
    )
    db.announce(Change("inbox", issue_id, task_id, first=item_id))
