"""Opening a review, and what follows when it ends."""

from dynamop.engine.jobs.detached import hand_over
from dynamop.engine.plan import Plan, make_plan
from dynamop.engine.specs import DeleteSpec
from dynamop.engine.steps.spared import has_spared
from dynamop.ui.app import DynamopApp
from dynamop.ui.dialogs.job import JobView
from dynamop.ui.dialogs.review import ReviewScreen
from dynamop.ui.flows.scope import scope_of


async def delete(app: DynamopApp) -> None:
    scope = scope_of(app, "delete")
    plan = await make_plan(app.session.workspace, DeleteSpec(**scope.fields))
    await review(app, plan, scope.description)


async def review(app: DynamopApp, plan: Plan, covers: str) -> None:
    main = app.main
    is_open_table = app.session.table and app.session.table.schema.identity == plan.tables[0].schema.identity
    screen = ReviewScreen(app.session, plan, covers, main.items.ttl if is_open_table else None)
    await app.ask(screen)
    folder, checkpoint = screen.job.folder, screen.job.checkpoint
    if not (
        plan.folder or checkpoint.verdicts or screen.job.error or folder.has_backup or has_spared(folder)
    ):
        app.session.workspace.jobs.remove(folder)  # Nothing was decided, so there is nothing to come back to.
        main.jobs.look_again()
        app.notify("No item matches." if checkpoint.state == "done" else "Nothing was changed.")
        return
    main.items.items.marked.clear()
    if checkpoint.reason == "handed over":
        hand_over(folder)
    else:
        folder.unlock()
        if checkpoint.state != "done":
            app.push_screen(JobView(folder))
    main.jobs.look_again(select=folder)
