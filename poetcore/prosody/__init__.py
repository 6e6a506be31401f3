"""The rules of regulated verse: forms, tone patterns and the 平水韵 rhyme book. No torch."""
