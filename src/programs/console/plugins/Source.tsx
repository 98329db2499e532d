import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff"
import { Fragment, type ReactNode, useMemo, useState } from "react"
import { verbatim } from "../../../layers/shared/text/printable.js"
import type { Package } from "../../../services/DynamicPlugin.js"
import { Code, Diff } from "../ui/text.js"

const halves = [
  ["host", "Host half"],
  ["client", "Client half"]
] as const

const Changes = ({ before, after }: { readonly before: string; readonly after: string }): ReactNode => {
  const patch = useMemo(
    () =>
      createTwoFilesPatch("a", "b", `${before}\n`, `${after}\n`, "", "", {
        timeout: 300,
        headerOptions: FILE_HEADERS_ONLY
      }),
    [before, after]
  )
  if (before === after) return <p className="muted">No change.</p>
  return patch === undefined ? <Code text={after} /> : <Diff text={patch} />
}

interface SourceProps {
  readonly version: Package
  /** The version to compare it with. */
  readonly against: Package | undefined
  readonly startsWith: "source" | "changes"
}

export const Source = ({ version, against, startsWith }: SourceProps): ReactNode => {
  const [view, setView] = useState(startsWith)
  const other = against?.packageId === version.packageId ? undefined : against
  const base = view === "changes" ? other : undefined
  return (
    <div className="source">
      {other && (
        <div className="segments" role="group" aria-label="View">
          <button aria-pressed={view === "source"} onClick={() => setView("source")}>
            Source
          </button>
          <button aria-pressed={view === "changes"} onClick={() => setView("changes")}>
            Changes from {other.packageId}
          </button>
        </div>
      )}
      {halves.map(([half, name]) => {
        const [before, after] = [base?.code[half], version.code[half]].map((code) => code && verbatim(code))
        return (
          (before ?? after) !== undefined && (
            <Fragment key={half}>
              <p className="label">{name}</p>
              {base ? <Changes before={before ?? ""} after={after ?? ""} /> : <Code text={after ?? ""} />}
            </Fragment>
          )
        )
      })}
    </div>
  )
}
