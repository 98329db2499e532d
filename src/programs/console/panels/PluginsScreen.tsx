import * as Effect from "effect/Effect"
import type { ReactNode } from "react"
import { ClientFrame } from "../plugins/ClientFrame.js"
import { PluginCard } from "../plugins/PluginCard.js"
import { sessionLink } from "../state/browser.js"
import { useServer } from "../state/connection.js"
import { useResource } from "../state/requests.js"
import { Empty, Page, Trouble } from "../ui/parts.js"

export const PluginsScreen = (): ReactNode => {
  const owners = useServer().overview.live.filter(({ pluginsRevision }) => pluginsRevision !== undefined)
  const { value: sessions, problem } = useResource(
    (api) =>
      Effect.forEach(owners, ({ id, title }) =>
        Effect.map(api.plugins.list({ path: { id } }), (found) => ({ id, title, ...found }))
      ),
    // Poll too, since rejecting a run does not change the revision.
    { revision: owners.map(({ pluginsRevision }) => pluginsRevision).join(), everyMs: 2_000 }
  )
  return (
    <Page title="Plugins">
      <Trouble problem={problem} />
      {sessions?.every(({ plugins }) => plugins.length === 0) && (
        <Empty icon="plug" title="No agent has written a plugin">
          <a href="#/">Start a session</a> on the Cordis preset and ask it to write one. Plugins last as long as their
          session stays loaded, unless you save them to a preset.
        </Empty>
      )}
      {sessions?.flatMap(({ id, title, plugins }) =>
        plugins.map((plugin) => (
          <PluginCard key={plugin.key} sessionId={id} plugin={plugin}>
            <a className="gist" href={sessionLink(id)}>
              {title ?? "Open the session"}
            </a>
          </PluginCard>
        ))
      )}
      {/* Below every card, since a frame that grows must not move a button that approves code. */}
      {sessions?.flatMap(({ id, clientHalves }) =>
        clientHalves
          .filter(({ pending }) => !pending)
          .map((half) => (
            <ClientFrame key={`${id} ${half.pluginRunId}`} sessionId={id} half={half} slot="settings.section" />
          ))
      )}
    </Page>
  )
}
