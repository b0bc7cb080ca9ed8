"""The training loop."""

import itertools
import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from pcnet_cli.batch import Batch
from pcnet_cli.engine.card import Card
from pcnet_cli.engine.forward import logits_of
from pcnet_cli.engine.sampling import sampler_for
from pcnet_cli.engine.tensor_files import damaged
from pcnet_cli.engine.training.loss import cloud_iou_loss, labelling_loss
from pcnet_cli.engine.training.optimizers import learning_rate, norm_momentum, optimizer_for
from pcnet_cli.engine.training.pace import Recent, Status
from pcnet_cli.engine.training.runs import Mark, Run, flattened
from pcnet_cli.engine.training.team import Team
from pcnet_cli.engine.training.validation import Validator
from pcnet_cli.errors import InputError
from pcnet_cli.models.settings import Task
from pcnet_cli.workers import run_ahead
from pcnet_cli.workspace import CHECKPOINT_FILE, MODEL_FILE

log = logging.getLogger(__name__)

VALIDATION_POINTS = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1)
"""As shares of the schedule. They close up towards the end, where the best weights usually are."""
TRAINED_PER_VALIDATED = 3
MARKS = 100
"""Rows of metrics, besides those of the validations."""
SAMPLE_MINUTES = 3
"""Unless told otherwise, training on a bundled sample takes no longer than this."""
CHECKPOINT_SECONDS, TRAINED_PER_SAVED = 5, 50
"""The least time between checkpoints, and how many times as long as one takes."""
MOST_LOADERS = 6


class Trainer:
    def __init__(self, run: Run, device: torch.device, team: Team | None = None) -> None:
        self.started = time.monotonic() - run.state.seconds
        self.run, self.device, self.state = run, device, run.state
        self.team = team = team or Team(device)
        request, card, own = run.state.request, run.state.card, run.state.recipe.schedule
        self.schedule = own.model_copy(update={"batch_size": own.batch_size * team.size})
        self.slots = slice(team.rank * own.batch_size, (team.rank + 1) * own.batch_size)
        self.seed = request.seed or 0
        train, val = (run.dataset.split(name, request.test) for name in ("train", "val"))
        if not self.schedule.validation:
            train, val = train + val, []
        self.sampler = sampler_for(run.state.recipe, run.dataset, train, card.sampling, self.seed)
        self.validator = Validator(run.dataset, val, card, device) if val and team.leads else None
        self.steps_per_epoch = math.ceil(self.sampler.samples_per_epoch / self.schedule.batch_size)
        is_demonstration = card.trained_on.is_sample and not request.epochs
        self.seconds = 60 * (request.minutes or (SAMPLE_MINUTES if is_demonstration else math.inf))
        self.steps = (request.epochs or (math.inf if request.minutes else self.schedule.epochs)) * self.steps_per_epoch
        self.validation_seconds = 0.0
        self.done = 0.0
        """The share of the schedule, by the leader's clock."""
        threads = torch.get_num_threads()  # on a CPU, cutting a batch can be as much work as learning from it
        self.loaders = min(MOST_LOADERS, threads // 2 if device.type == "cpu" else threads - 1)

        torch.manual_seed(self.seed)
        self.network = card.build().to(device)
        self.norms = [module for module in self.network.modules() if isinstance(module, torch.nn.BatchNorm1d)]
        self.optimizer = optimizer_for(self.network, self.schedule)
        shares = torch.tensor(self.sampler.class_shares, dtype=torch.float32, device=device)
        self.class_weights = shares.clamp(min=1e-3) ** -self.schedule.balance
        self.allowed = torch.from_numpy(card.classes.allowed).to(device) if card.classes.mixtures else None
        self.best: dict[str, Tensor] = {}
        if run.tensors:
            try:
                self._restore(run.tensors)
            except (KeyError, RuntimeError, ValueError) as error:
                raise damaged(run.folder / CHECKPOINT_FILE) from error
        self.shared = team.sharing(self.network)

    def train(self, on_status: Callable[[Status], None] = lambda status: None) -> Path:
        """Train to the end of the schedule, and write the weights that did best on the validation split."""
        with self.run.claim:
            if self.validator and self.state.fallback and self.state.parent_score is None:
                self._score_parent(self.state.fallback)
            self._warm_up()
            self._follow_schedule(on_status)
            return self._finish() if self.team.leads else self.run.folder / MODEL_FILE

    def _follow_schedule(self, on_status: Callable[[Status], None]) -> None:
        self._agree()
        state, recent = self.state, Recent(self.state.step, self.done)
        checkpoint_due = time.monotonic() + CHECKPOINT_SECONDS if self.team.leads else math.inf
        with closing(run_ahead(self._load, itertools.count(state.step), self.loaders)) as batches:
            while state.validations < len(VALIDATION_POINTS):
                before, loaded = self.done, next(batches)
                loss = self._step(*loaded) if self._all_have(loaded) and loaded else None
                state.step += 1
                mean_loss = self._agree(loss or 0)
                if self.team.leads and not math.isfinite(mean_loss):
                    name = self.run.folder.name
                    raise InputError(f"{name} has diverged. Train anew with a lower --set learning_rate.")
                if loss is not None:
                    recent.add_loss(mean_loss)
                due = sum(point <= self.done for point in VALIDATION_POINTS)
                score = self._validate(due) if due > state.validations else None
                rate, left = recent.pace(state.step, self.done)
                epoch = state.step / self.steps_per_epoch
                status = Status(self.done, epoch, recent.loss, rate * self.schedule.batch_size, left, score)
                if score is not None or int(self.done * MARKS) > int(before * MARKS):
                    self._mark(status)
                if (now := time.monotonic()) > checkpoint_due:
                    self._save()
                    checkpoint_due = now + max(CHECKPOINT_SECONDS, TRAINED_PER_SAVED * (time.monotonic() - now))
                on_status(status)

    def _finish(self) -> Path:
        state = self.state
        state.seconds = time.monotonic() - self.started
        if state.fallback:
            lacking = [name for name in state.card.classes.names if name not in state.fallback.classes.names]
            without = f", without the classes {', '.join(lacking)}" if lacking else ""
            message = "Fine-tuning did not beat %s, so the run has its weights%s. Try more --minutes or more data."
            log.warning(message, state.card.parent, without)
        return self.run.finish(self.best or self.network.state_dict())

    def _agree(self, value: float = 0) -> float:
        """Every process learns how much of the schedule is done, and the mean of their values."""
        self.done, total = self.team.sum(self._share_done() if self.team.leads else 0, value)
        return total / self.team.size

    def _all_have(self, loaded: object) -> bool:
        """A step needs every process, so if one has found no labelled point, all skip it."""
        return not self._agree(loaded is None)

    def _share_done(self) -> float:
        """Of the schedule's steps, or of its time less what the last validation will take."""
        idle = self.state.idle_seconds
        spent = time.monotonic() - self.started - idle + self.validation_seconds
        # A first run compiles. If that has eaten most of a short budget, overrunning beats an untrained model.
        allowed = max(self.seconds - idle, self.seconds / 2)
        return min(1, max(self.state.step / self.steps, spent / allowed))

    def _score_parent(self, parent: Card) -> None:
        """It is the score to beat."""
        assert self.validator
        network = parent.build().to(self.device)
        network.load_state_dict(self.best)
        self.state.card.validation_score = self.state.parent_score = score = self.validator.score(network, parent)
        log.info("Before fine-tuning, %s has a validation mIoU of %.1f.", self.state.card.parent, 100 * score)

    def _warm_up(self) -> None:
        """A pass that changes nothing, so that the schedule starts when the learning does.

        It compiles, and lets a team settle the order in which it adds up gradients, alike in a resumed run.
        """
        [loaded] = run_ahead(self._load, [0], self.loaders)
        if self._all_have(loaded) and loaded:
            before = self._weights()
            logits_of(self.shared, *loaded[:2], self.schedule.bfloat16).sum().backward()
            self.network.load_state_dict(before)
        self.state.idle_seconds += time.monotonic() - self.started - self.state.seconds

    def _load(self, step: int) -> tuple[Batch, Any, Tensor] | None:
        if drawn := self.sampler.batch(step, self.schedule.batch_size, self.device, self.slots):
            return drawn[0], self.network.structure(drawn[0]), drawn[1]
        return None

    def _step(self, batch: Batch, structure: Any, labels: Tensor) -> float:
        torch.manual_seed(hash((self.seed, self.state.step)) + self.team.rank)  # the same dropout in a resumed run
        for group in self.optimizer.param_groups:
            group["lr"] = self._learning_rate()
        for norm in self.norms:
            norm.train(not self.schedule.settling or self.done < 1 - self.schedule.settling)
            norm.momentum = norm_momentum(self.schedule, self.state.step)
        logits = logits_of(self.shared, batch, structure, self.schedule.bfloat16)
        loss = labelling_loss(
            logits, labels, self.class_weights, self.schedule.iou_loss, self.schedule.smoothing, self.allowed
        )
        if self.schedule.cloud_iou_loss and self.state.card.task is not Task.CLASSIFICATION:
            loss = loss + self.schedule.cloud_iou_loss * cloud_iou_loss(logits, labels, batch.row_splits)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def _learning_rate(self) -> float:
        return learning_rate(self.schedule, self.state.step, min(1, self.done + 0.5 / self.steps))

    def _mark(self, status: Status) -> None:
        rate, seconds = self.optimizer.param_groups[0]["lr"], round(time.monotonic() - self.started, 1)
        figures = {"epoch": status.epoch, "learning_rate": rate, "loss": status.loss}
        rounded = {name: float(f"{value:.5g}") for name, value in figures.items()}
        self.state.history.append(Mark(step=self.state.step, seconds=seconds, validation=status.validation, **rounded))

    def _validate(self, passed: int) -> float | None:
        state, card, began = self.state, self.state.card, time.monotonic()
        state.validations = passed
        if not self.validator:
            return None
        # The first one tells how much time to keep for the last. Those between must not crowd out the training.
        if state.validated_step is not None and passed < len(VALIDATION_POINTS):
            trained = (state.step - state.validated_step) * self.schedule.batch_size
            if trained < TRAINED_PER_VALIDATED * len(self.validator.samples):
                return None
        state.validated_step = state.step
        score = self.validator.score(self.network, card)
        self.validation_seconds = time.monotonic() - began
        if card.validation_score is None or score >= card.validation_score:
            card.validation_score, state.fallback = score, None
            self.best = self._weights()
        return score

    def _weights(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self.network.state_dict().items()}

    def _save(self) -> None:
        self.state.seconds = time.monotonic() - self.started
        moments = {str(index): values for index, values in self.optimizer.state_dict()["state"].items()}
        self.run.save_checkpoint(flattened({"weights": self.network.state_dict(), "best": self.best, **moments}))

    def _restore(self, tensors: dict[str, Tensor]) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        self.network.load_state_dict(groups.pop("weights"))
        self.best = groups.pop("best", {})
        moments = {int(index): values for index, values in groups.items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
