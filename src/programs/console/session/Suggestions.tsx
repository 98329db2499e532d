import * as Effect from "effect/Effect"
import { type KeyboardEvent, type ReactNode, useId, useState } from "react"
import { clearInfo, exitInfo } from "../../../layers/plugins/commands/leaving.js"
import type { Output } from "../../../services/SessionOperations.js"
import type { ApiCall } from "../state/connection.js"
import { useResource } from "../state/requests.js"

const terminalOnly = [clearInfo.name, exitInfo.name]

const reveal = (option: HTMLElement | null): void => void option?.scrollIntoView({ block: "nearest" })

export interface CommandSource {
  /** Changes whenever the list of commands may have changed. */
  readonly key: string
  readonly request: ApiCall<Output<"commands">>
}

export interface CommandSuggestions {
  readonly list: ReactNode
  /** The element id of the highlighted suggestion, for the text field to refer to. */
  readonly active: string | undefined
  /** Gives whether the key was for the list. */
  readonly press: (event: KeyboardEvent) => boolean
}

/** The commands that start with what is typed. */
export const useSuggestions = (
  source: CommandSource,
  typed: string,
  pick: (text: string) => void
): CommandSuggestions => {
  const listId = useId()
  const wanted = /^\/\S*$/.test(typed)
  const { value } = useResource((api) => (wanted ? source.request(api) : Effect.succeed(undefined)), {
    revision: `${wanted} ${source.key}`
  })
  const [moved, setMoved] = useState({ typed, by: 0, closed: false })
  const { by, closed } = moved.typed === typed ? moved : { by: 0, closed: false }
  const matches =
    (wanted &&
      !closed &&
      value?.commands.filter(({ name }) => `/${name}`.startsWith(typed) && !terminalOnly.includes(name))) ||
    []
  const highlighted = matches.at(by % matches.length)

  const press = ({ key, shiftKey }: KeyboardEvent): boolean => {
    if (highlighted === undefined || shiftKey) return false
    if (key === "ArrowDown" || key === "ArrowUp") setMoved({ typed, by: by + (key === "ArrowDown" ? 1 : -1), closed })
    else if (key === "Escape") setMoved({ typed, by, closed: true })
    else if (key === "Tab" || (key === "Enter" && typed !== `/${highlighted.name}`)) pick(`/${highlighted.name} `)
    else return false
    return true
  }

  const list = highlighted && (
    <div className="suggestions" role="listbox" aria-label="Commands" tabIndex={0}>
      {matches.map(({ name, hint, description }) => (
        <div
          key={name}
          id={listId + name}
          role="option"
          aria-selected={name === highlighted.name}
          ref={name === highlighted.name ? reveal : undefined}
          onClick={() => pick(`/${name} `)}
        >
          <code>
            /{name} {hint}
          </code>
          <span className="gist">{description}</span>
        </div>
      ))}
    </div>
  )
  return { list, active: highlighted && listId + highlighted.name, press }
}
