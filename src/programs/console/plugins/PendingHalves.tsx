import type { ReactNode } from "react"
import { useServer } from "../state/connection.js"
import { ClientFrame } from "./ClientFrame.js"
import { useSessionPlugins } from "./useSessionPlugins.js"

const OfSession = ({ id }: { readonly id: string }): ReactNode =>
  useSessionPlugins(id)
    .value?.clientHalves.filter(({ pending }) => pending)
    .map((half) => <ClientFrame key={half.pluginRunId} sessionId={id} half={half} />)

/** An approved run starts once any page has loaded it, whichever screen that page is on. */
export const PendingHalves = (): ReactNode => (
  <div hidden>
    {useServer()
      .overview.live.filter(({ awaitsPage }) => awaitsPage)
      .map(({ id }) => (
        <OfSession key={id} id={id} />
      ))}
  </div>
)
