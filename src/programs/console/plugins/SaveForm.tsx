import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type FormEvent, type ReactNode, useState } from "react"
import { useAction } from "../state/requests.js"
import { useKept } from "../state/useKept.js"
import { Fold, Trouble } from "../ui/parts.js"

const Typed = Schema.Struct({ preset: Schema.String })

interface SaveFormProps {
  readonly sessionId: string
  readonly pluginId: string
  /** The package that is running. */
  readonly packageId: string
}

/** `/plugins save`, as a form. */
export const SaveForm = ({ sessionId, pluginId, packageId }: SaveFormProps): ReactNode => {
  const { run, busy, problem } = useAction()
  const [{ preset }, change] = useKept({ key: `save:${sessionId} ${pluginId}`, schema: Typed, empty: { preset: "" } })
  const [outcome, setOutcome] = useState("")
  const save = (event: FormEvent): void => {
    event.preventDefault()
    setOutcome("")
    const line = `/plugins save ${pluginId} ${preset.trim()} ${packageId}`
    void run(
      ({ sessions }) =>
        Effect.filterOrFail(
          sessions.command({ path: { id: sessionId }, payload: { line } }),
          ({ kind }) => kind === "success",
          ({ text }) => ({ _tag: "NotSaved", message: text })
        ),
      ({ text }) => setOutcome(text)
    )
  }
  return (
    <Fold className="aside" summary="Keep this plugin">
      <form className="row" onSubmit={save}>
        <input
          className="spacer"
          aria-label="Preset to save it in"
          placeholder="A preset of your own, such as mine"
          required
          pattern="\s*[a-z0-9][a-z0-9\-]*\s*"
          title="Lower-case letters, digits and hyphens"
          value={preset}
          onChange={({ target }) => change({ preset: target.value })}
        />
        <button disabled={busy}>Save {packageId}</button>
      </form>
      <Trouble problem={problem} />
      <p role="status">{outcome}</p>
    </Fold>
  )
}
