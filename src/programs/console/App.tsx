import * as Effect from "effect/Effect"
import * as Either from "effect/Either"
import { type ReactNode, useEffect, useEffectEvent, useLayoutEffect, useMemo, useState } from "react"
import { Brand, Layout } from "./Layout.js"
import { store, takeTokens, tokenIn, useStored } from "./state/browser.js"
import { connect, ConnectionContext, ServerContext, useConnection } from "./state/connection.js"
import { forgetKept } from "./state/Kept.js"
import { useResource } from "./state/requests.js"
import { useScheme } from "./state/theme.js"
import { Trouble } from "./ui/parts.js"

const SignIn = ({ refused }: { readonly refused: boolean }): ReactNode => {
  const [typed, setTyped] = useState("")
  const message = "That token was refused. Each start makes a new one, unless BRIDLE_CONSOLE_TOKEN is set."
  return (
    <main>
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
    </main>
  )
}

const Connected = ({ staleLink }: { readonly staleLink: boolean }): ReactNode => {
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
  const stale = staleLink ? "That link is out of date. You are still signed in as before." : undefined
  return (
    <ServerContext value={{ connection, host, ...value, refresh: reload }}>
      <Layout trouble={problem?._tag === "Unreachable" ? lost : (problem?.message ?? stale)} />
    </ServerContext>
  )
}

/** A token must be printable ASCII, since it is sent in a header. */
const couldBeToken = /^[ -~]+$/

export const App = (): ReactNode => {
  const token = useStored("token")
  const connection = useMemo(() => (token && couldBeToken.test(token) ? connect(token) : undefined), [token])
  const [staleLink, setStaleLink] = useState(false)
  // Every tab shares the stored token, so a link replaces it only if the server accepts the link's.
  const offer = useEffectEvent(async (offered: string) => {
    if (token === undefined || offered === token) return store("token", offered)
    const answer = couldBeToken.test(offered) ? await connect(offered).send((api) => api.host.info()) : undefined
    const refused = answer === undefined || Either.isLeft(answer)
    if (!refused) return store("token", offered)
    setStaleLink(true)
    setTimeout(() => setStaleLink(false), 10_000)
  })
  useLayoutEffect(() => takeTokens(offer), [])
  useEffect(() => void (token === undefined && forgetKept()), [token])
  const scheme = useScheme()
  useLayoutEffect(() => void (document.documentElement.dataset["theme"] = scheme), [scheme])
  if (connection === undefined) return <SignIn refused={token !== undefined} />
  return (
    <ConnectionContext value={connection}>
      <Connected key={token} staleLink={staleLink} />
    </ConnectionContext>
  )
}
