// The small pieces that every screen is made of.
import { Component, type ReactNode, useState } from "react"
import type { Problem } from "../state/connection.js"
import { Icon, type IconName } from "./Icon.js"

export type Tone = "plain" | "good" | "busy" | "warn" | "bad"

interface Parent {
  readonly children: ReactNode
}

export const Badge = ({ tone = "plain", children }: Parent & { readonly tone?: Tone }): ReactNode => (
  <span className={`badge ${tone}`}>{children}</span>
)

export const Trouble = ({ problem }: { readonly problem: Pick<Problem, "message"> | undefined }): ReactNode =>
  problem && (
    <p className="callout bad" role="alert">
      {problem.message}
    </p>
  )

export const Empty = ({
  icon,
  title,
  children
}: Parent & { readonly icon: IconName; readonly title: string }): ReactNode => (
  <div className="empty">
    <Icon name={icon} />
    <h2>{title}</h2>
    <p>{children}</p>
  </div>
)

export const Page = ({
  title,
  tools,
  children
}: Parent & { readonly title: string; readonly tools?: ReactNode }): ReactNode => (
  <>
    <header className="bar">
      <h1>{title}</h1>
      {tools}
    </header>
    <div className="scroll" tabIndex={0}>
      <div className="column stack">{children}</div>
    </div>
  </>
)

interface FoldProps extends Parent {
  readonly summary: ReactNode
  readonly className?: string
  readonly startsOpen?: boolean
}

/** Its content costs nothing until it is opened. */
export const Fold = ({ summary, className = "", startsOpen = false, children }: FoldProps): ReactNode => {
  const [chosen, setChosen] = useState<boolean>()
  const open = chosen ?? startsOpen
  return (
    <details className={`fold ${className}`} open={open} onToggle={(event) => setChosen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        {summary}
      </summary>
      {open && <div className="folded">{children}</div>}
    </details>
  )
}

const units = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000]
] as const

/** Such as `5 min`. Undefined under a minute. */
export const roughly = (ms: number): string | undefined => {
  const unit = units.find(([, size]) => ms >= size)
  return unit && `${Math.floor(ms / unit[1])} ${unit[0]}`
}

export const Ago = ({ time }: { readonly time: number }): ReactNode => {
  const age = roughly(Date.now() - time)
  return <time title={new Date(time).toLocaleString()}>{age ? `${age} ago` : "just now"}</time>
}

export const folderName = (path: string): string => path.split(/[\\/]/).findLast((part) => part !== "") ?? path

/** A fault in drawing one part leaves the rest of the page working. */
export class Contained extends Component<Parent, { readonly failed: boolean }> {
  override state = { failed: false }

  static getDerivedStateFromError(): { readonly failed: boolean } {
    return { failed: true }
  }

  override render(): ReactNode {
    const problem = { message: "This could not be shown. Reload the page, or read the log with bridle sessions show." }
    return this.state.failed ? <Trouble problem={problem} /> : this.props.children
  }
}
