"""One replica: it starts its loops, starts them again after Kafka fails, and stops them."""

import signal
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from importlib.metadata import version
from itertools import count

from kafka import KafkaAdminClient
from kafka.errors import InconsistentGroupProtocolError, InvalidSessionTimeoutError
from threadpoolctl import threadpool_limits

from streamal.engine.changes import reconcile
from streamal.engine.trainer import check_methods
from streamal.errors import SettingsError, StreamalError
from streamal.service import election, following, log, scoring
from streamal.service.archive import Archive
from streamal.service.clients import BrokerError, explained, make_admin
from streamal.service.memory import release_memory, tune_memory
from streamal.service.metrics import Metrics
from streamal.service.probes import serve
from streamal.service.shared import Shared
from streamal.service.threads import in_thread
from streamal.service.topic_checks import check_topics, record_limit
from streamal.service.topics import Topics, ensure_topics, topic_configs
from streamal.service.training import serve_term
from streamal.settings import Settings

BROKER = "broker"
PROBE_SECONDS = 2.0
SILENCE_SECONDS = 10.0  # without an answer from a broker, after which we are not ready
RETRY_SECONDS = 1.0
TURN_SECONDS, TURNS_PER_TRIM, TURNS_PER_COLLECTION = 0.25, 8, 80
STOP_SECONDS = 25.0  # within Kubernetes' default grace period


def run(settings: Settings, *, accept_gap: bool = False) -> None:
    """Serve until SIGTERM or SIGINT. Raise at a fault that trying again cannot mend."""
    check_methods(settings)  # a wrong learner must not wait for the day that we are elected
    shared = Shared(settings, Metrics(settings), accept_gap)
    replica = _Replica(shared)
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    tune_memory()
    with (
        threadpool_limits(1),  # replicas are the way to use more cores
        serve(settings.metrics, shared.metrics.registry, shared.health) as url,
    ):
        log.info("starting", name=settings.name, version=version("streamal"), metrics=url)
        replica.start()
        for turn in count(1):
            if signals or shared.stop.wait(TURN_SECONDS):
                break
            if turn % TURNS_PER_TRIM == 0:
                release_memory(cycles=turn % TURNS_PER_COLLECTION == 0)
        # Python drops its handlers as it exits, and a second SIGTERM would then spoil the status.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        replica.stop()
    log.info("stopped")


class _Replica:
    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._loops: list[Future[None]] = []
        self._fault: Exception | None = None
        for part in (BROKER, election.PART, following.PART, scoring.PART):
            shared.health.unready(part, "starting")

    def start(self) -> None:
        in_thread("start", lambda: self._guard(self._start))

    def stop(self) -> None:
        self._shared.health.unready("replica", "stopping")
        self._shared.stop.set()
        # With no broker there is nothing to hand over, and every step is safe against a crash.
        patience = STOP_SECONDS if self._shared.health.is_ready(BROKER) else RETRY_SECONDS
        wait(self._loops, patience)
        if self._fault:
            raise self._fault

    def _start(self) -> None:
        shared, settings = self._shared, self._shared.settings
        # A wrong address must stop us. Once a broker has answered, trouble is taken to be passing.
        make_admin(settings).close()
        while shared.goes_on(BROKER, {}) and not self._attempt(BROKER, self._inspect):
            pass
        self._keep(BROKER, self._watch_broker)
        self._keep(following.PART, lambda: following.follow_model(shared))
        self._keep(election.PART, lambda: election.campaign(shared, serve_term))
        # Only a member of the right service gets into the election, and a restart must not
        # publish predictions without the model.
        if self._wait_until(
            lambda: all(map(shared.health.is_ready, (election.PART, following.PART)))
        ):
            self._keep(scoring.PART, lambda: scoring.score_events(shared))
        if self._wait_until(lambda: not shared.health.problems()):
            log.info("ready")

    def _inspect(self) -> None:
        settings = self._shared.settings
        with make_admin(settings) as admin:
            self._survey(admin)
        # Settings that do not fit the ledger must stop us now, before we take partitions from the
        # service that it belongs to, and not on the day that we are elected.
        with Archive(settings) as archive:
            reconcile(archive.book(), settings, Topics.of(settings).events, time.time())

    def _wait_until(self, condition: Callable[[], bool]) -> bool:
        while not condition() and not self._shared.stop.wait(0.05):
            pass
        return not self._shared.stop.is_set()

    def _watch_broker(self) -> None:
        """To a consumer a dead broker looks like an idle topic, so readiness has its own probe."""
        with make_admin(self._shared.settings) as admin:
            while self._shared.goes_on(BROKER, {}):
                self._survey(admin)
                self._shared.stop.wait(PROBE_SECONDS)

    def _survey(self, admin: KafkaAdminClient) -> None:
        shared = self._shared
        topics = ensure_topics(shared.settings, admin)
        if topics != shared.topics:
            configs = topic_configs(shared.settings, admin, topics)
            for warning in check_topics(topics, configs):
                log.warning("topic_settings", warning=warning)
            if shared.topics:
                changed = [t.name for role, t in topics.items() if t != shared.topics[role]]
                log.warning("topics_changed", topics=changed)
            shared.record_limit, shared.topics = record_limit(configs), topics
        shared.health.unready(BROKER, "no broker answers", after_seconds=SILENCE_SECONDS)

    def _keep(self, part: str, loop: Callable[[], None]) -> None:
        self._loops.append(in_thread(part, lambda: self._guard(lambda: self._repeat(part, loop))))

    def _repeat(self, part: str, loop: Callable[[], None]) -> None:
        while self._shared.goes_on(part, {}):
            self._attempt(part, loop)

    def _attempt(self, part: str, work: Callable[[], None]) -> bool:
        """False, after a pause, if it failed in a way that may pass."""
        shared = self._shared
        try:
            with explained(shared.settings):
                work()
        except (BrokerError, InterruptedError) as error:
            _refuse_if_ours(shared.settings, error.__cause__)
            if not shared.stop.is_set():
                log.warning("retrying", part=part, error=str(error))
                if part != BROKER:  # one broker of several may have gone, so that takes a silence
                    shared.health.unready(part, str(error))
                shared.stop.wait(RETRY_SECONDS)
            return False
        return True

    def _guard(self, work: Callable[[], None]) -> None:
        """A broken invariant, like a wrong setting, stops the whole replica."""
        try:
            work()
        except Exception as error:
            if not isinstance(error, StreamalError):
                log.error("crashed", error)
            self._fault = self._fault or error
            self._shared.stop.set()


def _refuse_if_ours(settings: Settings, cause: BaseException | None) -> None:
    if isinstance(cause, InconsistentGroupProtocolError):
        raise SettingsError(
            f"another service named {settings.name!r} is running, and it does not read "
            f"{Topics.of(settings).events!r}: give each service its own name"
        )
    if isinstance(cause, InvalidSessionTimeoutError):
        raise SettingsError(
            "kafka.session_timeout is outside the brokers' group.min.session.timeout.ms and "
            "group.max.session.timeout.ms"
        )
