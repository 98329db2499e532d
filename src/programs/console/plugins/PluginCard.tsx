import * as Effect from "effect/Effect"
import { type ReactNode, useState } from "react"
import { printable } from "../../../layers/shared/text/printable.js"
import type { Package, PluginInfo } from "../../../services/DynamicPlugin.js"
import { restoreFocus } from "../state/browser.js"
import { type ApiCall, useServer } from "../state/connection.js"
import { useAction } from "../state/requests.js"
import { Badge, Fold, Trouble } from "../ui/parts.js"
import { Code } from "../ui/text.js"
import { SaveForm } from "./SaveForm.js"
import { Source } from "./Source.js"
import { stateOf } from "./stateOf.js"

interface PluginCardProps {
  readonly sessionId: string
  readonly plugin: PluginInfo
  readonly children: ReactNode
}

/** These errors are already shown as the plugin's own `failure`, for as long as they apply. */
const shownByPlugin = ["host-half-failed", "client-half-failed"]

export const PluginCard = ({ sessionId, plugin, children }: PluginCardProps): ReactNode => {
  const { pluginId, packages, activeRun, pendingRun, currentPackageId } = plugin
  const { run, busy, problem, dismiss } = useAction()
  const { waiting } = useServer().overview
  // The version on show. Defining a new version does not replace the one being read, but starting a version does.
  const [chosen, setChosen] = useState(currentPackageId ?? packages.at(-1)?.packageId)
  const [lastRunId, setLastRunId] = useState(activeRun?.pluginRunId)
  if (activeRun && activeRun.pluginRunId !== lastRunId) {
    setLastRunId(activeRun.pluginRunId)
    setChosen(activeRun.packageId)
    dismiss()
  }
  const indexOf = (id: string | undefined): number => packages.findIndex(({ packageId }) => packageId === id)
  const index = indexOf(chosen)
  const version = packages[index]
  const path = { id: sessionId, key: pluginId }
  const failures = [plugin.failure, activeRun?.client.renderFailure].filter((failure) => failure !== undefined)
  const lastError = activeRun?.host.lastError
  const [tone, word] = stateOf(plugin)
  const isKnown = !version?.rejected && (version?.approved || version?.hasRun)
  const verb = !isKnown
    ? "Approve and run"
    : version.hasRun && index < indexOf(currentPackageId)
      ? "Roll back to"
      : "Run"
  const request = waiting.find(
    (each) =>
      each.kind === "run" &&
      each.sessionId === sessionId &&
      each.request.pluginId === pluginId &&
      each.request.packageId === chosen
  )

  const start = ({ packageId, rejected }: Package): void => {
    if (rejected && !confirm(`${packageId} was rejected. Running it approves it. Run it?`)) return
    const starting: ApiCall<unknown> = (api) =>
      request === undefined
        ? api.plugins.run({ path, payload: { packageId } })
        : Effect.filterOrFail(
            api.inbox.answerRun({ path: { id: sessionId, key: request.id }, payload: { outcome: "approved" } }),
            ({ accepted }) => accepted,
            () => ({ _tag: "TooLate", message: "The request to run it had already been answered, or had closed." })
          )
    run(starting, restoreFocus)
  }

  return (
    <section className="card" aria-label={plugin.name}>
      <header>
        <h2>{plugin.name}</h2>
        <Badge tone={tone}>{word}</Badge>
        {children}
      </header>
      {/* Both buttons are always there, above all that comes and goes, so that neither takes the other's place. */}
      <div className="row">
        <button
          className="danger"
          disabled={busy || !(activeRun ?? pendingRun)}
          onClick={() => run((api) => api.plugins.stop({ path }), restoreFocus)}
        >
          Stop
        </button>
        <button
          className="primary"
          disabled={busy || chosen === activeRun?.packageId || (pendingRun !== undefined && request === undefined)}
          onClick={() => version && start(version)}
        >
          {verb} {chosen}
        </button>
      </div>
      <div className="segments" role="group" aria-label="Versions">
        {packages.map(({ packageId, rejected }) => (
          <button key={packageId} aria-pressed={packageId === chosen} onClick={() => (setChosen(packageId), dismiss())}>
            {packageId}
            {packageId === activeRun?.packageId && <span className="dot good" role="img" aria-label="(running)" />}
            {rejected && <Badge tone="bad">rejected</Badge>}
          </button>
        ))}
      </div>
      {pendingRun?.status === "awaiting-approval" && (
        <p className="callout warn">
          The agent asks to run {pendingRun.packageId}. Select it here, or answer in the <a href="#/inbox">inbox</a>.
        </p>
      )}
      {activeRun?.host.status === "waiting" && (
        <p className="callout warn">Nothing provides {activeRun.host.waitingFor.join(", ")} yet.</p>
      )}
      <Trouble problem={shownByPlugin.includes(problem?.code ?? "") ? undefined : problem} />
      {failures.map(({ pluginRunId, packageId, phase, message }) => (
        <Trouble
          key={pluginRunId}
          problem={{
            message: printable(
              `${packageId} ${phase === "approval" ? "did not start" : `failed in ${phase}`}: ${message}`
            )
          }}
        />
      ))}
      {plugin.failureLogs?.length ? <Code text={plugin.failureLogs.join("\n")} /> : null}
      {lastError && (
        <Trouble problem={{ message: printable(`The last error of ${activeRun.packageId}: ${lastError}`) }} />
      )}
      {version && (
        <>
          <p>
            {printable(version.purpose)}{" "}
            {version.inject.length > 0 && <span className="muted">Uses {printable(version.inject.join(", "))}.</span>}
          </p>
          <Source
            key={version.packageId}
            version={version}
            against={
              chosen === currentPackageId
                ? packages[index - 1]
                : (packages[indexOf(currentPackageId)] ?? packages[index - 1])
            }
            startsWith={version.approved && chosen !== activeRun?.packageId ? "changes" : "source"}
          />
        </>
      )}
      {activeRun && chosen === activeRun.packageId && (
        <SaveForm key={`save ${chosen}`} sessionId={sessionId} pluginId={pluginId} packageId={chosen} />
      )}
      {activeRun && activeRun.host.logs.length > 0 && (
        <Fold className="aside" summary="Console output" startsOpen={lastError !== undefined}>
          <Code text={activeRun.host.logs.join("\n")} />
        </Fold>
      )}
    </section>
  )
}
