import * as Effect from "effect/Effect"
import { type ReactNode, useLayoutEffect, useMemo, useState } from "react"
import { Brand, Shell } from "./Shell.js"
import { store, tokenIn, useStored } from "./state/browser.js"
import { connect, ConnectionContext, ServerContext, useConnection } from "./state/connection.js"
import { useResource } from "./state/requests.js"
import { useScheme } from "./state/theme.js"
import { Trouble } from "./ui/parts.js"

const SignIn = ({ refused }: { readonly refused: boolean }): ReactNode => {
  const [typed, setTyped] = useState("")
  const message = "That token was refused. Each start makes a new one, unless BRIDLE_CONSOLE_TOKEN is set."
  return (
    <form
      className="card gate"
      onSubmit={(event) => {
        event.preventDefault()
        store("token", tokenIn(typed.trim()) ?? typed.trim())
      }}
    >
      <Brand />
      <h1>Sign in to the console</h1>
      <p className="muted">
        Open the link that <code>bridle serve</code> printed, or paste it here.
      </p>
      <Trouble problem={refused ? { message } : undefined} />
      <input
        type="password"
        aria-label="Link or token"
        placeholder="Link or token"
        autoFocus
        required
        onChange={(event) => setTyped(event.target.value)}
      />
      <button className="primary">Sign in</button>
    </form>
  )
}

const Connected = (): ReactNode => {
  const connection = useConnection()
  const { value, problem, reload } = useResource(
    (api) => {
      const askedAt = performance.now()
      return Effect.map(api.host.overview(), (overview) => ({ overview, askedAt }))
    },
    { everyMs: 1_000 }
  )
  // A server that comes back may have other settings.
  const { value: host } = useResource((api) => api.host.info(), { revision: problem?._tag })

  if (problem?._tag === "Unauthorized") return <SignIn refused />
  if (value === undefined || host === undefined) {
    return (
      problem && (
        <div className="card gate">
          <Brand />
          <Trouble problem={problem} />
        </div>
      )
    )
  }
  const lost = "The connection to the server is lost. Trying again; check that bridle serve is running."
  return (
    <ServerContext value={{ connection, host, ...value, refresh: reload }}>
      <Shell trouble={problem?._tag === "Unreachable" ? lost : problem?.message} />
    </ServerContext>
  )
}

/** What a header can hold. */
const couldBeToken = /^[ -~]+$/

export const App = (): ReactNode => {
  const token = useStored("token")
  const connection = useMemo(() => (token && couldBeToken.test(token) ? connect(token) : undefined), [token])
  const scheme = useScheme()
  useLayoutEffect(() => void (document.documentElement.dataset["theme"] = scheme), [scheme])
  if (connection === undefined) return <SignIn refused={token !== undefined} />
  return (
    <ConnectionContext value={connection}>
      <Connected key={token} />
    </ConnectionContext>
  )
}
