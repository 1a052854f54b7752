/*
 * The protocol of docs/internals/moves.md, for one key that moves. `make model` checks it with spin.
 *
 * Each atomic block is one etcd transaction. A process may stall for ever before any step, which stands for
 * a crash, and go on at any later time, which stands for a freeze. The ticket may expire at any time.
 * NO_GUARD, NO_TRAIL and NO_TOUCH each take one rule out, and spin must then find a breach.
 */

#define WRITES 2
#define BASE 20 /* the destination's first revision */

#ifdef NO_GUARD
#define GUARDED true
#else
#define GUARDED (guard == seenGuard)
#endif

mtype = { undecided, committed, givenUp };

/* The last write that was acknowledged. Values count up. */
byte acknowledged;

/* The source. guard and fence are revisions of its routing keys, and hold is a mover's term. */
byte sourceValue, sourceRevision = 1, guard, fence, hold;
bool erased;

/* The ballot. */
mtype verdict = undecided;
byte term, ticket, cut;

/* The destination, founded from a snapshot. applied is the source's revision that it has. */
byte value, revision = 1, note, applied = 1, latest = BASE, owner;
bool open;

/* The revision of the last event that watchers have had. */
byte watched = 1;

#define COPIED (revision > BASE && revision <= cut)
#ifdef NO_TRAIL
#define SHOWN revision
#else
#define SHOWN (COPIED -> note : revision)
#endif

inline touch() {
#ifdef NO_TOUCH
  skip
#else
  if
  :: COPIED -> latest++; revision = latest; watched = latest
  :: else
  fi
#endif
}

active [2] proctype router() {
  byte seenGuard, judged, voided;
  bool seenFence, arrived;
  do
  /* It probes both shards, and judges a fence by the ballot, which it reads afterwards. */
  :: atomic { !arrived -> seenGuard = guard; seenFence = (fence != 0) }
  :: atomic { open && !arrived -> arrived = true; seenGuard = 0; seenFence = false; judged = 0; voided = 0 }
  :: atomic { seenFence && judged != seenGuard -> judged = seenGuard }
  :: atomic { judged != 0 && ticket == 0 && verdict != committed -> voided = judged }

  /* A read or a write, by what it last saw. It must meet the last acknowledged value. */
  :: atomic {
       !arrived && (!seenFence || voided == seenGuard) && GUARDED ->
       assert(!erased && sourceValue == acknowledged);
       if
       :: acknowledged < WRITES -> acknowledged++; sourceValue = acknowledged; sourceRevision++; watched = sourceRevision
       :: skip
       fi
     }
  :: atomic {
       arrived -> assert(value == acknowledged && SHOWN == watched);
       if
       :: acknowledged < WRITES -> acknowledged++; value = acknowledged; latest++; revision = latest; watched = latest
       :: skip
       fi
     }

  /* A watch meets the erasure, and reads the routing keys before it would pass that on. */
  :: atomic { erased && !arrived -> assert(fence != 0 && voided != guard) }
  od
}

inline follow() {
  atomic { read = sourceValue; at = sourceRevision }
  atomic {
    owner == mine ->
    if
    :: at != applied -> value = read; note = at; applied = at; latest++; revision = latest
    :: else
    fi;
    read = 0; at = 0
  }
}

active [2] proctype mover() {
  byte mine, found, read, at, last;
  atomic { verdict == undecided -> term++; mine = term; ticket = 0 }
  atomic { hold = mine; guard++ }

  /* It lifts a fence that is void. */
  found = fence;
  if
  :: found != 0 && ticket == 0 && verdict != committed ->
     atomic {
       if
       :: fence == found -> fence = 0; guard++
       :: else
       fi
     }
  :: else
  fi;

  atomic { owner < mine -> owner = mine; found = 0 }
  follow();
  atomic { term == mine && verdict == undecided -> ticket = mine }
  atomic { hold == mine -> guard++; fence = guard }
  follow();
  atomic { owner == mine -> last = latest }
  atomic { term == mine && ticket == mine && verdict == undecided -> verdict = committed; cut = last }
  open = true
}

active proctype expiry() {
  do
  :: atomic { ticket != 0 -> ticket = 0 }
  od
}

active proctype operator() {
  if
  :: atomic { verdict == undecided -> verdict = givenUp }
     atomic { hold = 0; fence = 0; guard++ }
     /* Routers forget the move latest, and would wait for ever at a fence that a late mover raised. */
     assert(fence == 0)
  :: verdict == committed ->
     open = true;
     atomic { hold = 0; guard++ }
     erased = true;
     /* The routers may leave now. An apiserver without one sees the true revision. */
     atomic { touch() }
     assert(revision == watched)
  fi
}
