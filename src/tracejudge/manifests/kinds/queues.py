"""Review queues. What only the SDKs set is left alone."""

from sqlalchemy import Connection

from tracejudge.domain.review import Queue, QueueDefinition
from tracejudge.manifests.kinds.base import Kind, Step
from tracejudge.manifests.named_entries import QueueEntry
from tracejudge.store.review import review_queues


class Queues(Kind[QueueEntry, Queue]):
    section, noun = "queues", "queue"
    deletion_note = "The items that wait in it go with it. Labels stay."

    def stored(self) -> dict[str, Queue]:
        return {queue.id: queue for queue in self.scene.inventory.queues}

    def entry_of(self, stored: Queue) -> QueueEntry:
        return QueueEntry.model_construct(**dict(stored.definition))

    def save(self, connection: Connection, step: Step[QueueEntry, Queue], estimate: int) -> str:
        definition = QueueDefinition(**step.entry.model_dump(exclude={"id"}))
        if step.stored:
            return review_queues.update(connection, step.id, definition).id
        # Under the id that the evaluators which escalate to it were checked with.
        return review_queues.create(connection, definition, id=step.id).id

    def delete(self, connection: Connection, id: str) -> None:
        review_queues.delete(connection, id)
