import { type ReactNode, useState } from "react"
import { printable } from "../../../layers/shared/text/printable.js"
import type { PluginInfo } from "../../../services/DynamicPlugin.js"
import { useAction } from "../state/requests.js"
import { Badge, Fold, type Tone, Trouble } from "../ui/parts.js"
import { Code } from "../ui/text.js"
import { SaveForm } from "./SaveForm.js"
import { Source } from "./Source.js"

const states: Readonly<Record<PluginInfo["state"], readonly [Tone, string]>> = {
  defined: ["plain", "not run yet"],
  "awaiting-approval": ["warn", "needs approval"],
  "client-pending": ["busy", "starting"],
  running: ["good", "running"],
  waiting: ["warn", "waiting for a service"],
  stopped: ["plain", "stopped"],
  failed: ["bad", "failed"]
}

interface Props {
  readonly sessionId: string
  readonly plugin: PluginInfo
  readonly children: ReactNode
}

export const PluginCard = ({ sessionId, plugin, children }: Props): ReactNode => {
  const { pluginId, packages, activeRun, pendingRun, currentPackageId } = plugin
  const { run, busy, problem } = useAction()
  // Held from the start, so that a new version never takes the place of the one being read.
  const [chosen, setChosen] = useState(currentPackageId ?? packages.at(-1)?.packageId)
  const indexOf = (id: string | undefined): number => packages.findIndex(({ packageId }) => packageId === id)
  const index = indexOf(chosen)
  const version = packages[index]
  const path = { id: sessionId, key: pluginId }
  const failure = plugin.failure ?? activeRun?.client.renderFailure
  const [tone, word] = states[plugin.state]
  const verb = index < indexOf(currentPackageId) ? "Roll back to" : version?.approved ? "Run" : "Approve and run"

  return (
    <section className="card" aria-label={plugin.name}>
      <header>
        <h2>{plugin.name}</h2>
        <Badge tone={tone}>{word}</Badge>
        {children}
      </header>
      {pendingRun?.status === "awaiting-approval" && (
        <p className="callout warn">
          The agent asks to run {pendingRun.packageId}. Answer in the <a href="#/inbox">inbox</a>.
        </p>
      )}
      {activeRun?.host.status === "waiting" && (
        <p className="callout warn">Nothing provides {activeRun.host.waitingFor.join(", ")} yet.</p>
      )}
      <Trouble
        problem={
          problem ?? (failure && { message: `${failure.packageId} failed in ${failure.phase}: ${failure.message}` })
        }
      />
      <div className="row">
        <div className="segments" role="group" aria-label="Versions">
          {packages.map(({ packageId }) => (
            <button key={packageId} aria-pressed={packageId === chosen} onClick={() => setChosen(packageId)}>
              {packageId}
              {packageId === activeRun?.packageId && <span className="dot good" role="img" aria-label="(running)" />}
            </button>
          ))}
        </div>
        <span className="spacer" />
        {(activeRun ?? pendingRun) && (
          <button className="danger" disabled={busy} onClick={() => run((api) => api.plugins.stop({ path }))}>
            Stop
          </button>
        )}
        {version && chosen !== activeRun?.packageId && (
          <button
            className="primary"
            disabled={busy || pendingRun !== undefined}
            onClick={() => run((api) => api.plugins.run({ path, payload: { packageId: version.packageId } }))}
          >
            {verb} {version.packageId}
          </button>
        )}
      </div>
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
            startsWith={version.approved ? "changes" : "source"}
          />
        </>
      )}
      {activeRun && chosen === activeRun.packageId && (
        <SaveForm key={`save ${chosen}`} sessionId={sessionId} pluginId={pluginId} packageId={chosen} />
      )}
      {activeRun && activeRun.host.logs.length > 0 && (
        <Fold className="aside" summary="Console output">
          <Code text={activeRun.host.logs.join("\n")} />
        </Fold>
      )}
    </section>
  )
}
