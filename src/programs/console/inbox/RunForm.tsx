import type { ReactNode } from "react"
import { printable } from "../../../layers/shared/text/printable.js"
import type { RunRequest } from "../../../services/DynamicPlugin.js"
import { Source } from "../plugins/Source.js"
import { useSessionPlugins } from "../plugins/useSessionPlugins.js"
import { Trouble } from "../ui/parts.js"
import { type AnswerCall, YesOrNo } from "./Decision.js"

/** It cannot be approved until its source is on the screen. */
export const RunForm = ({ request }: { readonly request: RunRequest }): ReactNode => {
  const { agentId: id, requestId: key, pluginId, packageId, purpose, inject } = request
  const { value, problem } = useSessionPlugins(id)
  const plugin = value?.plugins.find((candidate) => candidate.pluginId === pluginId)
  const find = (wanted: string | undefined) => plugin?.packages.find((candidate) => candidate.packageId === wanted)
  const version = find(packageId)
  const path = { id, key }
  const approve = (futureVersions: boolean): AnswerCall | undefined =>
    version && ((api) => api.inbox.answerRun({ path, payload: { outcome: "approved", futureVersions } }))

  return (
    <>
      <div className="waiting-body" tabIndex={0}>
        <p>{printable(purpose)}</p>
        <p className="muted">
          Its client half runs here, in a sandboxed frame.{" "}
          {inject.length > 0 && `Its host half may use: ${printable(inject.join(", "))}.`}
        </p>
        <Trouble problem={problem} />
        {version && <Source version={version} against={find(plugin?.currentPackageId)} startsWith="source" />}
      </div>
      <YesOrNo
        yes={[
          { label: "Approve this version", look: "primary", reply: approve(false) },
          { label: "Approve future versions too", reply: approve(true) }
        ]}
        no={(feedback) => (api) => api.inbox.answerRun({ path, payload: { outcome: "rejected", feedback } })}
      />
    </>
  )
}
