import Anser from "anser"
import { memo, type ReactNode } from "react"
import { printable } from "../../../layers/shared/text/printable.js"

const maxLines = 200

/** An escape sequence whose end has not arrived yet. */
// oxlint-disable-next-line no-control-regex
const unfinished = /\x1b(\[[0-9;?]*)?$/

/** A line as a terminal would leave it, after a progress bar has drawn over it. */
const lastDrawn = (line: string): string => line.split("\r").findLast((part) => part !== "") ?? ""

/** The end of a running command's output. The sixteen named colours follow the theme; no other escape does anything. */
export const Output = memo(({ text }: { readonly text: string }): ReactNode => {
  const shown = text.replace(unfinished, "").split("\n").slice(-maxLines).map(lastDrawn).join("\n")
  return (
    <pre className="code output" tabIndex={0} aria-live="off">
      <span>
        {Anser.ansiToJson(shown, { use_classes: true, remove_empty: true }).map(
          ({ content, fg, decorations }, index) => (
            <span
              key={index}
              className={[fg?.replace("bright-", ""), ...decorations.map((name) => `ansi-${name}`)].join(" ")}
            >
              {printable(content)}
            </span>
          )
        )}
      </span>
    </pre>
  )
})
