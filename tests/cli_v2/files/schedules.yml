name: weekly
display_name: Weekly
description: It has every field.
tags: {team: vision}
trigger:
  type: recurrence
  frequency: week
  interval: 2
  schedule: {hours: [3, 9], minutes: 30, week_days: [monday, friday]}
  start_time: "2090-01-31T06:00:00"
  end_time: "2091-01-31T06:00:00"
  time_zone: W. Europe Standard Time
create_job: ./scheduled.yml
---
name: monthly
trigger: {type: recurrence, frequency: month, interval: 1, schedule: {hours: 3, minutes: 0, month_days: [1, 15]}}
create_job: {type: pipeline, job: ./scheduled.yml, experiment_name: monthly, inputs: {word: again}}
---
name: nightly
is_enabled: false
trigger: {type: cron, expression: 30 2 * * 1-5}
create_job: ./scheduled.yml
