# AI Hub's sets with JSON labels. docs/reference/corpora.md explains the keys. A label is read by the first entry that fits it.
free_conversation:
  text: 발화정보.stt
  audio: 발화정보.fileNm
  speaker: 녹음자정보.recorderId

commands:
  text: 전사정보.LabelText
  audio: 파일정보.FileName
  speaker: 화자정보.SpeakerName

emotion_and_style:
  text: [전사정보.OrgLabelText, 전사정보.TransLabelText]
  audio: 파일정보.FileName
  speaker: 화자정보.SpeakerName
  note: Of its two texts, OrgLabelText is read. For the other, set data.json_keys.text=전사정보.TransLabelText.

counselling:
  text: dataSet.dialogs[].text
  text_file: dataSet.dialogs[].textPath
  audio: dataSet.dialogs[].audioPath
  speaker: dataSet.dialogs[].speaker

broadcast_and_meetings:  # Sets 463 and 464. The dialect sets have the same keys, but for this one.
  has: ["utterance[].hangeulToNumber"]
  text: utterance[].form
  id: utterance[].id
  start: utterance[].start
  end: utterance[].end
  speaker: utterance[].speaker_id
  speaker_scope: recording
  pair_order: pronunciation_first

broadcast_dialects_and_meetings:
  text: utterance[].form
  id: utterance[].id
  start: utterance[].start
  end: utterance[].end
  speaker: utterance[].speaker_id
  speaker_scope: recording

nikl_dialogue:
  text: document[].utterance[].form
  id: document[].utterance[].id
  start: document[].utterance[].start
  end: document[].utterance[].end
  speaker: document[].utterance[].speaker_id

children:
  text: Transcription.LableText
  audio: File.FileName
  speaker: Basic.NumberOfSpeaker  # Its SpeakerName holds initials, which speakers share.

elderly_dialects:
  text: transcription.sentences[].dialect
  start: transcription.sentences[].startTime
  end: transcription.sentences[].endTime
  speaker: transcription.sentences[].speakerId

emergency_calls:
  has: ["utterances[].startAt"]
  text: utterances[].text
  id: utterances[].id
  start: utterances[].startAt
  end: utterances[].endAt
  time_unit: milliseconds
  speaker: utterances[].speaker
  speaker_scope: recording

emotion_conversation:
  has: ["Conversation[].StartTime"]
  text: Conversation[].Text
  start: Conversation[].StartTime
  end: Conversation[].EndTime
  speaker: Conversation[].SpeakerNo
  speaker_scope: recording

foreigners:
  text: [transcription.ReadingLabelText, transcription.AnswerLabelText]
  audio: fileName
  speaker: file_info.speakerID

university_lectures:
  text: 06_transcription.1_text
