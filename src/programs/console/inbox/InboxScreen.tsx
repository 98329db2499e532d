import type { ReactNode } from "react"
import { sessionLink } from "../state/browser.js"
import { useServer } from "../state/connection.js"
import { Empty, Page } from "../ui/parts.js"
import { useClosedRequests } from "./ClosedRequests.js"
import { PlaceContext } from "./Decision.js"
import { WaitingCard } from "./WaitingCard.js"

export const InboxScreen = (): ReactNode => {
  const { waiting, live } = useServer().overview
  const notices = useClosedRequests().length
  return (
    <Page title="Inbox">
      {waiting.length === 0 && (
        <Empty icon="inbox" title="Nothing is waiting for you">
          Approvals and questions from every session appear here, those that webhooks started included.
        </Empty>
      )}
      {waiting.map((item, index) => (
        <PlaceContext key={`${item.sessionId} ${item.id}`} value={`${notices} ${index}`}>
          <WaitingCard waiting={item}>
            <a className="gist" href={sessionLink(item.sessionId)}>
              {live.find(({ id }) => id === item.sessionId)?.title ?? "Open the session"}
            </a>
          </WaitingCard>
        </PlaceContext>
      ))}
    </Page>
  )
}
