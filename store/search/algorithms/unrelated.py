"""Short phrases on every kind of subject. A text that is near all of them is not about any."""

UNRELATED = (
    """
garden tools, piano lessons, river fishing, wedding dress, algebra homework, horse riding, roof repair,
chess opening, baby stroller, desert climate, coffee beans, ancient history, tennis racket, wool sweater,
city council, bird watching, oil painting, chemistry lab, bus timetable, wooden table, mountain trail,
birthday cake, solar panels, poetry reading, sore throat, football match, kitchen sink, public library,
broken umbrella, tax return, ocean tides, guitar strings, noisy neighbours, apple harvest, rusty bicycle,
museum tickets, winter boots, flat tyre, school uniform, candle making, slow elevator, missing socks,
dirty windows, wrong size, leaking pipe, expired coupon, crowded beach, rude waiter, late bus, high rent,
puppy training, space telescope, steel bridge, rice farming, comic books, power outage, sunburn cream,
court hearing, laundry detergent, camping tent, printer ink, hair colour, board games, forest fire,
language course, job interview, movie sequel, dental floss, traffic lights, paper recycling, spicy noodles,
church choir, sailing boat, marble statue, wifi password, heavy snow, toy train, lost keys, night shift, tea pot,
정원 가꾸기, 피아노 수업, 낚시 여행, 지붕 수리, 커피 원두, 고대 역사, 버스 시간표, 생일 케이크, 층간 소음, 겨울 부츠,
बगीचे के औज़ार, संगीत की कक्षा, नदी में मछली, छत की मरम्मत, पुराना इतिहास, बस का समय, जन्मदिन का केक, चावल की खेती
""".replace("\n", " ")
    .strip()
    .split(", ")
)
